//! What a fault costs a day, at the rent that the record has.

use super::Fault;
use crate::base::units::{counted, grouped, in_currency, significant, whole_percent};
use crate::domain::record::{Device, DeviceKind, Index};
use crate::report::text::joined;

const HOURS_A_DAY: f64 = 24.0;

pub fn sentences(record: &Index, faults: &[Fault]) -> Option<String> {
    let rent = record.rent.as_ref()?;
    let money = |amount: f64| in_currency(grouped(amount), rent.currency.as_deref());
    let price = in_currency(significant(rent.hourly), rent.currency.as_deref());
    let (nodes, all_chips) = (record.hosts.len().max(1), chips(&record.devices));
    let (unit, count) = if rent.per_node { ("node", nodes) } else { ("chip", all_chips) };
    if count == 0 {
        return Some(
            "The record has no chip to apply a price per chip to. Give one such as 98/h/node.".into(),
        );
    }
    let daily = Some(HOURS_A_DAY * rent.hourly * count as f64).filter(|daily| daily.is_normal())?;
    let whole = format!(
        "At {price} an hour per {unit}, the rent of {} is {} a day, all of which is lost while out of service.",
        counted(count, unit),
        money(daily)
    );
    let losses = faults.iter().filter_map(|fault| {
        let worst = fault.shortfalls(record).into_iter().next()?;
        Some((worst.loss()?, worst.subject(), chips(fault.devices.iter().copied())))
    });
    let slow = losses.max_by(|left, right| left.0.0.total_cmp(&right.0.0));
    let slow = slow.map(|((lost, reference), subject, slow_chips)| {
        let alone = (1..all_chips).contains(&slow_chips).then(|| {
            let own = money(lost * daily * slow_chips as f64 / all_chips as f64);
            format!("Counting only the {} at fault, it is {own} a day.", counted(slow_chips, "chip"))
        });
        let together = format!(
            "In service, {subject} is {} short of {reference}. That costs {} a day, assuming a job that is \
             limited by this rate and waits for its slowest part.",
            whole_percent(lost),
            money(lost * daily)
        );
        joined([Some(together), alone], " ")
    });
    Some(joined([Some(whole), slow], " "))
}

/// A driver may show one chip as several devices.
fn chips<'a>(devices: impl IntoIterator<Item = &'a Device>) -> usize {
    let share = |device: &Device| {
        1.0 / f64::from(device.sheet.as_ref().and_then(|sheet| sheet.devices_per_chip).unwrap_or(1).max(1))
    };
    let is_rented = |device: &&Device| device.kind == DeviceKind::Accelerator && !device.is_alias();
    devices.into_iter().filter(is_rented).map(share).sum::<f64>().ceil() as usize
}
