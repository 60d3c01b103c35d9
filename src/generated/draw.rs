//! Describes one call of a function with a random result, and the results that it could have had.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::tokens;
use crate::gotemplate::sprig::crypto::{self, Pair};
use crate::gotemplate::{Site, Value, bytes_of};
use crate::mask::Masker;

/// Text this long is not found in the output by accident.
const DISTINCTIVE_LENGTH: usize = 8;
const BCRYPT_LENGTH: usize = 60;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Random text or a random number. Other systems may depend on it, so it is replaced only on request.
    Random,
    /// A private key, which is also replaced only on request.
    Key,
    /// A salted hash or a ciphertext. Any other result for the same arguments is as good.
    Salted,
    Certificate,
}

impl Kind {
    pub fn of(function: &str) -> Option<Self> {
        Some(match function {
            "randAlphaNum" | "randAlpha" | "randNumeric" | "randAscii" | "randBytes" | "randInt" => Self::Random,
            "shuffle" | "uuidv4" => Self::Random,
            "genPrivateKey" => Self::Key,
            "bcrypt" | "htpasswd" | "encryptAES" => Self::Salted,
            "genCA" | "genSelfSignedCert" | "genSignedCert" => Self::Certificate,
            "genCAWithKey" | "genSelfSignedCertWithKey" | "genSignedCertWithKey" => Self::Certificate,
            _ => return None,
        })
    }
}

/// Names a draw across the renders of one run: its place in the source, and how many draws that place made before.
pub(super) type DrawId = (Site, usize);

#[derive(Clone)]
pub(super) struct Draw {
    pub id: DrawId,
    pub kind: Kind,
    pub function: String,
    pub args: Vec<Value>,
    pub result: Value,
    /// The templates that were running, the innermost last.
    pub callers: Vec<Site>,
}

impl Draw {
    /// The result as a template prints it, or for a certificate its PEM. It is empty if no template read that.
    pub fn text(&self) -> String {
        text_of(&self.result)
    }

    /// A part of the result that is found in the output only where the result is.
    pub fn needle(&self) -> Option<String> {
        let text = self.text();
        let needle = match self.kind {
            Kind::Key | Kind::Certificate => tokens::last_full_line(&text)?,
            Kind::Salted if self.function == "htpasswd" => text.get(text.len().checked_sub(BCRYPT_LENGTH)?..)?,
            Kind::Random | Kind::Salted => &text,
        };
        (needle.len() >= DISTINCTIVE_LENGTH).then(|| needle.to_owned())
    }

    /// The function, with those of its arguments that decide the form of a random result.
    pub fn signature(&self, has_drawn_input: bool) -> String {
        let describe = |arg: &Value| match self.function.as_str() {
            "shuffle" if has_drawn_input => text_of(arg).chars().count().to_string(),
            "shuffle" => sorted(&text_of(arg)),
            _ => text_of(arg),
        };
        let args = self.args.iter().filter(|_| matches!(self.kind, Kind::Random | Kind::Key)).map(describe);
        Vec::from_iter([self.function.clone()].into_iter().chain(args)).join(" ")
    }

    /// Whether this random draw or key could have given `text`.
    pub fn could_give(&self, text: &str, has_drawn_input: bool) -> bool {
        let drawn = self.text();
        let consists_of = |is_allowed: fn(char) -> bool| text.len() == drawn.len() && text.chars().all(is_allowed);
        match self.function.as_str() {
            "randAlphaNum" => consists_of(|c| c.is_ascii_alphanumeric()),
            "randAlpha" => consists_of(|c| c.is_ascii_alphabetic()),
            "randNumeric" => consists_of(|c| c.is_ascii_digit()),
            "randAscii" => consists_of(|c| c == ' ' || c.is_ascii_graphic()),
            "randBytes" => consists_of(|c| c.is_ascii_alphanumeric() || "+/=".contains(c)),
            "uuidv4" => consists_of(|c| c.is_ascii_hexdigit() || c == '-'),
            "randInt" => match (text.parse::<i64>(), &self.args[..]) {
                (Ok(number), [least, bound]) => (least.as_int()..bound.as_int()).contains(&Some(number)),
                _ => false,
            },
            "shuffle" if has_drawn_input => text.chars().count() == drawn.chars().count(),
            "shuffle" => sorted(text) == sorted(&drawn),
            // A key's first line says its type.
            _ => text.lines().next() == drawn.lines().next(),
        }
    }

    /// `text` as a result of this function.
    pub fn result_from(&self, text: &str) -> Value {
        match (&self.result, text.parse()) {
            (Value::Int(_), Ok(number)) => Value::Int(number),
            _ => text.into(),
        }
    }

    /// A result of the same form that differs in every character that can vary, to see what depends on this draw.
    pub fn varied(&self) -> Value {
        let is_any_character = self.function == "randAscii";
        let next = |c: char| match c {
            'z' => 'a',
            'Z' => 'A',
            '9' => '1',
            _ if c.is_ascii_alphanumeric() => char::from(c as u8 + 1),
            _ if is_any_character => 'x',
            _ => c,
        };
        let vary = |text: &str| -> String { text.chars().map(next).collect() };
        match Pair::of(&self.result) {
            Some(pair) => Pair { certificate: vary(&pair.certificate).into(), key: vary(&pair.key).into() }.into(),
            None if self.kind == Kind::Certificate => self.result.clone(),
            None => self.result_from(&vary(&self.text())),
        }
    }

    pub fn has_args(&self, args: &[Value]) -> bool {
        let is_same = |(ours, theirs): (&Value, &Value)| match (ours, theirs) {
            // Comparing two certificates field by field would make those that are not needed.
            (Value::Object(one), Value::Object(other)) => {
                std::rc::Rc::ptr_eq(one, other) || Pair::of(ours).is_some() && text_of(ours) == text_of(theirs)
            }
            _ => ours.deep_equal(theirs).unwrap_or(false),
        };
        self.args.len() == args.len() && self.args.iter().zip(args).all(is_same)
    }

    /// Tells the masker the secret part of the result.
    pub fn tell(&self, masker: &Masker) {
        match Pair::of(&self.result) {
            Some(pair) => masker.add(&pair.key),
            None => masker.add(&self.text()),
        }
    }
}

/// What a salted function returns for `args` with the salt of `earlier`, if `earlier` was made from the same secret.
pub(super) fn resalt(function: &str, args: &[Value], earlier: &str) -> Option<Value> {
    let arg = |index: usize| args.get(index).and_then(Value::as_str).unwrap_or_default();
    let verified = |password| {
        let hash = earlier.get(earlier.len().checked_sub(BCRYPT_LENGTH)?..)?;
        // Each step of the cost doubles the time, and Sprig's is always 10.
        (hash.get(3..7) == Some("$10$") && bcrypt::verify(bytes_of(password), hash).ok()?).then_some(hash)
    };
    match function {
        "bcrypt" => verified(arg(0)).map(Value::from),
        "htpasswd" => verified(arg(1)).map(|hash| format!("{}:{hash}", arg(0)).into()),
        _ => {
            let mut bytes = BASE64_STANDARD.decode(earlier).ok()?;
            (crypto::decrypted(arg(0), &mut bytes)? == &*bytes_of(arg(1))).then(|| earlier.into())
        }
    }
}

pub(super) fn text_of(value: &Value) -> String {
    match value {
        Value::Str(text) => text.to_string(),
        Value::Object(_) => Pair::of(value).map(|pair| pair.certificate.to_string()).unwrap_or_default(),
        _ => value.as_int().map(|number| number.to_string()).unwrap_or_default(),
    }
}

fn sorted(text: &str) -> String {
    let mut characters: Vec<char> = text.chars().collect();
    characters.sort_unstable();
    characters.into_iter().collect()
}
