//! Exact decimal arithmetic, by which Sprig makes `addf 0.1 0.2` come out as 0.3.

use x509_parser::num_bigint::{BigInt, Sign};

use crate::{CallError, CallResult};

/// A quotient is rounded to this many decimal places.
const DIVISION_PLACES: i64 = 16;

/// `digits` times ten to the power of `exponent`.
pub(super) struct Decimal {
    digits: BigInt,
    exponent: i64,
}

fn shifted(digits: BigInt, places: i64) -> BigInt {
    digits * BigInt::from(10).pow(u32::try_from(places).unwrap_or(0))
}

impl Decimal {
    /// The shortest decimal that reads back as `number`.
    pub(super) fn from_float(number: f64) -> CallResult<Self> {
        let read = |text: &str| {
            let (mantissa, exponent) = text.split_once('e')?;
            let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
            let digits = [whole, fraction].concat().parse::<i64>().ok()?.into();
            Some(Self { digits, exponent: exponent.parse::<i64>().ok()? - fraction.len() as i64 })
        };
        read(&format!("{number:e}")).ok_or_else(|| CallError::new(format!("cannot calculate with {number}")))
    }

    pub(super) fn to_float(&self) -> f64 {
        format!("{}e{}", self.digits, self.exponent).parse().unwrap_or(f64::NAN)
    }

    /// About how many steps an operation on it takes.
    pub(super) fn cost(&self) -> usize {
        let words = (self.digits.bits() + 4 * self.exponent.unsigned_abs()) as usize / 64;
        16 + words * words / 16
    }

    pub(super) fn plus(self, other: Self) -> CallResult<Self> {
        let exponent = self.exponent.min(other.exponent);
        let digits = shifted(self.digits, self.exponent - exponent) + shifted(other.digits, other.exponent - exponent);
        Ok(Self { digits, exponent })
    }

    pub(super) fn minus(self, other: Self) -> CallResult<Self> {
        self.plus(Self { digits: -other.digits, ..other })
    }

    pub(super) fn times(self, other: Self) -> CallResult<Self> {
        Ok(Self { digits: self.digits * other.digits, exponent: self.exponent + other.exponent })
    }

    /// Halves are rounded away from zero.
    pub(super) fn divided_by(self, other: Self) -> CallResult<Self> {
        if other.digits.sign() == Sign::NoSign {
            return Err(CallError::new("decimal division by 0"));
        }
        let shift = self.exponent - other.exponent + DIVISION_PLACES;
        let (dividend, divisor) = (shifted(self.digits, shift), shifted(other.digits, -shift));
        let size = (dividend.magnitude() * 2u8 + divisor.magnitude()) / (divisor.magnitude() * 2u8);
        Ok(Self { digits: BigInt::from_biguint(dividend.sign() * divisor.sign(), size), exponent: -DIVISION_PLACES })
    }
}
