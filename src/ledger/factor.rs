//! The number by which an adjustment multiplies a match's XP.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const DECIMALS: usize = 18;
const ONE: i128 = 10_i128.pow(DECIMALS as u32);
const MOST: i128 = 1000;

/// A decimal, held exactly: as a float, 0.29 times 100 would round down to 28.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Factor(i128);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("is not a decimal from 0 to {MOST} with a point and at most {DECIMALS} places, such as 0.1 or 2")]
pub struct FactorError;

impl Factor {
    /// Rounded down.
    pub fn of(self, xp: i64) -> i64 {
        let whole = self.0 / ONE * i128::from(xp);
        let fraction = self.0 % ONE * i128::from(xp);
        (whole + fraction.div_euclid(ONE)).clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }
}

impl FromStr for Factor {
    type Err = FactorError;

    fn from_str(text: &str) -> Result<Self, FactorError> {
        let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
        let digits = [whole, decimals].concat();
        let is_plain =
            !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) && decimals.len() <= DECIMALS;
        let scaled = format!("{whole}{decimals:0<DECIMALS$}").parse().ok();
        scaled.filter(|scaled| is_plain && *scaled <= MOST * ONE).map(Self).ok_or(FactorError)
    }
}

impl fmt::Display for Factor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}.{:0DECIMALS$}", self.0 / ONE, self.0 % ONE);
        f.write_str(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl From<Factor> for String {
    fn from(factor: Factor) -> Self {
        factor.to_string()
    }
}

impl TryFrom<String> for Factor {
    type Error = FactorError;

    fn try_from(text: String) -> Result<Self, FactorError> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_factor_is_exact_and_rounds_down() {
        for (text, xp, wanted, shown) in [
            ("0.29", 100, 29, "0.29"),
            (".10", 39, 3, "0.1"),
            ("0", 7, 0, "0"),
            ("10", 7, 70, "10"),
            ("0.333333333333333333", 3, 0, "0.333333333333333333"),
            ("1000", i64::MAX, i64::MAX, "1000"),
        ] {
            let factor: Factor = text.parse().unwrap();
            assert_eq!((factor.of(xp), factor.to_string().as_str()), (wanted, shown));
        }
        for bad in ["", ".", "-1", "+1", "0,1", "1e2", "1000.1", "0.1.2", "0.3333333333333333333", "NaN"] {
            assert_eq!(bad.parse::<Factor>(), Err(FactorError), "{bad}");
        }
    }
}
