//! Which columns of a table hold intensities, and in what unit.

use anyhow::bail;

use super::series::GridIntensity;
use crate::base::pattern;
use crate::base::text::table::{Column, Layout, Row, Table, number};
use crate::base::units::significant;

#[rustfmt::skip]
pub const LAYOUT: Layout = Layout {
    columns: &[
        Column::text("time", &[
            "datetime utc", "timestamp utc", "time utc", "utc time", "utc", "datetime gmt", "datetime", "timestamp",
            "point time", "from", "valid from", "start", "start time", "period start", "interval start",
            "local time", "period", "hour", "unix", "epoch",
        ]),
        Column::text("date", &["day", "date utc"]),
        Column::text("end", &["to", "valid to", "end time", "period end", "interval end"]),
        Column::text("region", &[
            "zone id", "zone key", "zone", "region name", "short name", "region id", "zone name",
            "balancing authority", "grid", "area", "location", "country code", "country",
        ]),
        Column::text("unit", &["units"]),
        Column::numeric("intensity", &[
            "carbon intensity gco₂eq/kwh life cycle", "carbon intensity gco₂eq/kwh lca",
            "carbon intensity gco2eq/kwh life cycle", "carbon intensity gco2eq/kwh lca", "carbon intensity",
            "carbon intensity avg", "actual carbon intensity", "intensity actual", "actual",
            "forecast carbon intensity", "intensity forecast", "forecast", "moer", "value",
        ]),
        Column::repeated("regions", |heading| heading.starts_with(char::is_alphabetic)),
    ],
    required: &[&["time", "intensity"], &["date", "intensity"], &["time", "regions"], &["date", "regions"]],
    example: "time,region,intensity",
    most_rows: 2_000_000,
};

/// Three times what burning lignite gives.
const DIRTIEST: GridIntensity = GridIntensity(4000.0);

/// One of the unit that `text` names, as in `gCO2eq/kWh` or `lbs_per_mwh`.
pub fn unit(text: &str) -> Option<GridIntensity> {
    let form = pattern!(
        r"(?:^|[^a-z])(g|kg|lb|pound|t)(?:rams?|onnes?|s)?[ _]?(?:co[2₂][ _-]?(?:eq?)?)?[ _]?(?:/|per|_)[ _]?([km])wh"
    );
    let text = text.to_lowercase();
    let [mass, energy] = form.captures(&text)?.extract().1;
    let grams = match mass {
        "g" => 1.0,
        "kg" => 1e3,
        "t" => 1e6,
        _ => 453.592_37,
    };
    Some(GridIntensity(if energy == "m" { grams / 1e3 } else { grams }))
}

pub(super) fn names_carbon(heading: &str) -> bool {
    let heading = heading.to_lowercase();
    !heading.contains(['%', '$', '€', '£'])
        && ["intensity", "co2", "co₂", "carbon", "emission"].iter().any(|word| heading.contains(word))
}

/// The columns that hold intensities.
pub(super) fn value_columns(table: &Table) -> anyhow::Result<Vec<&str>> {
    if table.heading("intensity").is_some() {
        return Ok(vec!["intensity"]);
    }
    let is_number = |cell| number::parse(cell, None) != Err(number::Problem::NotANumber);
    let mut columns: Vec<&str> = table.repeated().collect();
    columns.retain(|column| table.rows().any(|row| row.text(column).is_some_and(is_number)));
    if columns.iter().any(|column| names_carbon(column)) {
        columns.retain(|column| names_carbon(column));
    }
    if columns.is_empty() || (columns.len() > 1 && table.heading("region").is_some()) {
        return Err(LAYOUT.lacks(&table.place(), &["intensity"]));
    }
    Ok(columns)
}

pub(super) fn intensity(
    row: Row,
    column: &str,
    usual: GridIntensity,
) -> anyhow::Result<Option<GridIntensity>> {
    if row.text(column).is_some_and(|cell| cell.eq_ignore_ascii_case("nan")) {
        return Ok(None);
    }
    let Some(figure) = row.figure(column)? else { return Ok(None) };
    let stated = Some(figure.after.as_str()).filter(|unit| !unit.is_empty()).or(row.text("unit"));
    let Some(size) = stated.map_or(Some(usual), unit).filter(|_| figure.before.is_empty()) else {
        let problem = "is no number in a known unit. Write one such as 120, 120 g/kWh or 265 lb/MWh.";
        bail!(row.error(column, problem));
    };
    let value = GridIntensity(figure.value * size.0);
    if !(0.0..=DIRTIEST.0).contains(&value.0) {
        let (value, most) = (significant(value.0), DIRTIEST.0);
        let remedy = "Check the column and its unit, or empty the cell.";
        bail!(row.error(column, format!("is {value} g/kWh, outside 0 to {most}. {remedy}")));
    }
    Ok(Some(value))
}
