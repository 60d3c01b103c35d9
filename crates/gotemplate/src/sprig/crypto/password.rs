//! Hashing passwords, and deriving them by the Master Password algorithm.

use aws_lc_rs::hmac;

use crate::sprig::random;
use crate::{Args, CallError, CallResult, Context, bytes_of};

const BCRYPT_COST: u32 = 10;
const BCRYPT_MAX_BYTES: usize = 72;
/// What each counts for in a render's budget.
const BCRYPT_STEPS: usize = 1_500_000;
const SCRYPT_STEPS: usize = 4_000_000;

/// A password that is too long gives a complaint in place of a hash, as in Sprig.
pub(super) fn bcrypt(context: &Context, password: &str) -> CallResult<String> {
    let password = bytes_of(password);
    if password.len() > BCRYPT_MAX_BYTES {
        return Ok("failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".to_owned());
    }
    context.charge(BCRYPT_STEPS)?;
    let hash = bcrypt::hash_with_salt(password, BCRYPT_COST, random::bytes()?).map_err(CallError::new)?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA))
}

pub(super) fn htpasswd(context: &mut Context, args: Args) -> CallResult {
    Ok(match args.str(0) {
        user if user.contains(':') => format!("invalid username: {user}").into(),
        user => format!("{user}:{}", bcrypt(context, args.str(1))?).into(),
    })
}

/// The shapes that the algorithm defines for a type of password. See [`alphabet`] for their letters.
fn shapes(password_type: &str) -> Option<&'static str> {
    Some(match password_type {
        "maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        "long" => {
            "CvcvnoCvcvCvcv CvcvCvcvnoCvcv CvcvCvcvCvcvno CvccnoCvcvCvcv CvccCvcvnoCvcv CvccCvcvCvcvno \
             CvcvnoCvccCvcv CvcvCvccnoCvcv CvcvCvccCvcvno CvcvnoCvcvCvcc CvcvCvcvnoCvcc CvcvCvcvCvccno \
             CvccnoCvccCvcv CvccCvccnoCvcv CvccCvccCvcvno CvcvnoCvccCvcc CvcvCvccnoCvcc CvcvCvccCvccno \
             CvccnoCvcvCvcc CvccCvcvnoCvcc CvccCvcvCvccno"
        }
        "medium" => "CvcnoCvc CvcCvcno",
        "short" => "Cvcn",
        "basic" => "aaanaaan aannaaan aaannaaa",
        "pin" => "nnnn",
        _ => return None,
    })
}

fn alphabet(letter: u8) -> &'static [u8] {
    match letter {
        b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
        b'c' => b"bcdfghjklmnpqrstvwxyz",
        b'v' => b"aeiou",
        b'n' => b"0123456789",
        b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
        _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
    }
}

/// `derivePassword COUNTER TYPE PASSWORD USER SITE`
pub(super) fn derive(context: &mut Context, args: Args) -> CallResult {
    if shapes(args.str(1)).is_none() {
        return Ok(no_such_type(args.str(1)).into());
    }
    context.charge(SCRYPT_STEPS)?;
    Ok(MasterKey::new(args.str(2), args.str(3))?.password(args.int(0) as u32, args.str(1), args.str(4)).into())
}

/// The slow half of `derivePassword`, which all sites of one user share.
pub struct MasterKey(hmac::Key);

impl MasterKey {
    pub fn new(password: &str, user: &str) -> CallResult<Self> {
        let (mut key, effort) = ([0; 64], scrypt::Params::new(15, 8, 2).map_err(CallError::new)?);
        scrypt::scrypt(&bytes_of(password), &scoped(user), &effort, &mut key).map_err(CallError::new)?;
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &key)))
    }

    /// An unknown type gives a complaint in place of a password, as in Sprig.
    pub fn password(&self, counter: u32, password_type: &str, site: &str) -> String {
        let Some(shapes) = shapes(password_type) else { return no_such_type(password_type) };
        let seed = hmac::sign(&self.0, &[&scoped(site)[..], &counter.to_be_bytes()].concat());
        let mut draws = seed.as_ref().iter().copied().map(usize::from);
        let shape = draws.next().and_then(|draw| shapes.split(' ').cycle().nth(draw)).unwrap_or_default();
        let characters = shape.bytes().map(alphabet).zip(draws).map(|(choices, draw)| choices[draw % choices.len()]);
        characters.map(char::from).collect()
    }
}

fn scoped(text: &str) -> Vec<u8> {
    let bytes = bytes_of(text);
    [&b"com.lyndir.masterpassword"[..], &(bytes.len() as u32).to_be_bytes(), &bytes].concat()
}

fn no_such_type(password_type: &str) -> String {
    format!("cannot find password template {password_type}")
}
