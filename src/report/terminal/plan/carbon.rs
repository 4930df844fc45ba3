//! When and where to run a job, on the screen.

use crate::analysis::planning::carbon::{Job, Placement, Plan};
use crate::analysis::planning::power::print_energy;
use crate::base::units::{counted, percent, significant};
use crate::report::text::{self, paragraph};

const MOST_REGIONS: usize = 20;
const MOST_NOTES: usize = 12;

pub fn screen(plan: &Plan, job: &Job) -> String {
    let Placement { region, cleanest, earliest, avoided } = &plan.best;
    let against = match *avoided > 0.0 {
        true => format!(
            "That is {:.1}% less than the {} of the earliest start there.",
            100.0 * avoided,
            earliest.co2_kg
        ),
        false => "Waiting gains nothing there.".into(),
    };
    let answer = format!(
        "Start at {} in {region}, and end at {}: {} of CO2 for {}. {against}",
        job.clock(cleanest.start),
        job.clock(cleanest.end),
        cleanest.co2_kg,
        print_energy(plan.energy)
    );
    let row = |Placement { region, cleanest, earliest, avoided }: &Placement| {
        vec![
            region.clone(),
            job.clock(cleanest.start),
            significant(cleanest.intensity_g_per_kwh.0),
            cleanest.co2_kg.to_string(),
            earliest.co2_kg.to_string(),
            percent(*avoided),
        ]
    };
    let headings = ["region", "best start", ">g/kWh", ">CO2", ">at the earliest", ">avoided"];
    let table = text::table(&headings, plan.regions.iter().take(MOST_REGIONS).map(row));
    let notes: String = plan.notes.iter().take(MOST_NOTES).map(|note| paragraph("note: ", note)).collect();
    [
        paragraph("", &answer) + &paragraph("", plan.caveat),
        table + &more(plan.regions.len(), MOST_REGIONS, "more region"),
        super::assumptions(&plan.assumptions) + &notes + &more(plan.notes.len(), MOST_NOTES, "more note"),
    ]
    .join("\n")
}

fn more(all: usize, shown: usize, noun: &str) -> String {
    if all > shown { format!("--json has {}.\n", counted(all - shown, noun)) } else { String::new() }
}
