//! Puts a data key together from the shares that SOPS gives to its key groups.

/// The secret of Shamir's scheme over GF(256). The last byte of a share is its x, and each other byte is a y.
pub(crate) fn combine(shares: &[Vec<u8>]) -> Option<Vec<u8>> {
    let points: Vec<_> = shares.iter().map(|share| share.split_last()).collect::<Option<_>>()?;
    let mut secret = vec![0; points.first()?.1.len()];
    for &(&x, ys) in &points {
        // Lagrange's basis polynomial for this point, at zero.
        let others = points.iter().map(|&(&other, _)| other).filter(|&other| other != x);
        let weight = others.fold(1, |weight, other| multiply(weight, multiply(other, inverse(other ^ x))));
        secret.iter_mut().zip(ys).for_each(|(byte, &y)| *byte ^= multiply(y, weight));
    }
    Some(secret)
}

/// The product in the field of AES, with no branch on either factor.
fn multiply(one: u8, other: u8) -> u8 {
    (0..8).rev().fold(0, |product: u8, bit| (product << 1) ^ ((product >> 7) * 0x1b) ^ (((other >> bit) & 1) * one))
}

/// Every element but zero has `x^255 = 1`.
fn inverse(element: u8) -> u8 {
    (0..254).fold(1, |power, _| multiply(power, element))
}
