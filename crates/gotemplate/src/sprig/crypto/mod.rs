//! Keys, certificates, password hashes and AES.

mod certificate;
mod cipher;
mod der;
mod key;
mod password;
mod x509;

pub use self::certificate::Pair;
use self::certificate::{CERTIFICATE, authority, custom, self_signed, signed};
pub use self::cipher::decrypted;
pub use self::password::MasterKey;
use super::Family;
use crate::Param::{self, Int, Str, Uint32};
use crate::{Function, List};

const LIST: Param = Param::Named(List::ANY);

pub(super) const FUNCTIONS: Family = &[
    ("genPrivateKey", Function::new(&[Str], key::generate).unrepeatable()),
    ("genCA", Function::new(&[Str, Int], authority).unrepeatable()),
    ("genCAWithKey", Function::new(&[Str, Int, Str], authority).unrepeatable()),
    ("genSelfSignedCert", Function::new(&[Str, LIST, LIST, Int], self_signed).unrepeatable()),
    ("genSelfSignedCertWithKey", Function::new(&[Str, LIST, LIST, Int, Str], self_signed).unrepeatable()),
    ("genSignedCert", Function::new(&[Str, LIST, LIST, Int, CERTIFICATE], signed).unrepeatable()),
    ("genSignedCertWithKey", Function::new(&[Str, LIST, LIST, Int, CERTIFICATE, Str], signed).unrepeatable()),
    ("buildCustomCert", Function::new(&[Str, Str], custom)),
    (
        "bcrypt",
        Function::new(&[Str], |context, args| Ok(password::bcrypt(context, args.str(0))?.into())).unrepeatable(),
    ),
    ("htpasswd", Function::new(&[Str, Str], password::htpasswd).unrepeatable()),
    ("derivePassword", Function::new(&[Uint32, Str, Str, Str, Str], password::derive)),
    ("encryptAES", Function::new(&[Str, Str], cipher::encrypt).unrepeatable()),
    ("decryptAES", Function::new(&[Str, Str], cipher::decrypt)),
];
