//! The inputs behind an answer, each with where it came from.

use std::fmt::Display;

use serde::Serialize;

use crate::base::units::significant;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// On the command line.
    Given,
    /// In a record, a trace or an accounting file.
    Measured,
    Sheet,
    Default,
}

impl Origin {
    /// What the user gave, or else the default.
    pub fn given_or<T>(given: Option<T>, default: T) -> (T, Self) {
        given.map_or((default, Self::Default), |value| (value, Self::Given))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Assumption {
    pub name: String,
    /// In base units; `null` for an input that is not a number.
    pub value: Option<f64>,
    /// As it is shown, with its unit.
    pub text: String,
    pub origin: Origin,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Assumptions(pub Vec<Assumption>);

impl Assumptions {
    pub fn note(&mut self, name: &str, value: Option<f64>, text: impl Display, origin: Origin) {
        self.0.push(Assumption { name: name.into(), value, text: text.to_string(), origin });
    }

    /// The first candidate that has a value, or else the default. Either way it is noted.
    pub fn choose<T: Copy + Display>(
        &mut self,
        name: &str,
        candidates: &[(Option<T>, Origin)],
        default: T,
        in_base_units: impl Fn(T) -> f64,
    ) -> T {
        let known = candidates.iter().find_map(|(value, origin)| value.map(|value| (value, *origin)));
        let (value, origin) = known.unwrap_or((default, Origin::Default));
        self.note(name, Some(in_base_units(value)), value, origin);
        value
    }

    /// The same for a share, which is shown as a percentage.
    pub fn choose_share(&mut self, name: &str, given: Option<f64>, default: f64) -> f64 {
        let (share, origin) = Origin::given_or(given, default);
        self.note(name, Some(share), format!("{}%", significant(100.0 * share)), origin);
        share
    }
}
