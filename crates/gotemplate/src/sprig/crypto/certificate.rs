//! The value that `genCA` and its kin return.
//!
//! An RSA key takes longer to make than a whole chart takes to render, and many charts ask for certificates that
//! they then do not use. So a certificate is made when it is first read.

use std::cell::OnceCell;
use std::thread;

use rcgen::KeyPair;

use super::key;
use super::x509::{self, Issuer, Request};
use crate::sprig::encoding::decode_base64;
use crate::sprig::time::Moment;
use crate::{Args, CallError, CallResult, Context, Object, Param, Str, Value, limits};

const TYPE_NAME: &str = "sprig.certificate";
pub(super) const CERTIFICATE: Param = Param::Named(TYPE_NAME);

const NANOSECONDS_A_DAY: i64 = 86_400 * 1_000_000_000;

/// A certificate and its private key, both as PEM.
#[derive(Clone)]
pub struct Pair {
    pub certificate: Str,
    pub key: Str,
}

impl Pair {
    /// What `value` holds, if it is a certificate that has been made. One that no template has read has not.
    pub fn of(value: &Value) -> Option<&Self> {
        match value.as_object()? {
            Certificate::Ready(pair) => Some(pair),
            Certificate::Ordered { made, .. } => made.get(),
        }
    }
}

impl From<Pair> for Value {
    fn from(pair: Pair) -> Self {
        Self::object(Certificate::Ready(pair))
    }
}

enum Certificate {
    Ready(Pair),
    /// Its arguments are checked, and it needs a new key.
    Ordered {
        request: Request,
        signer: Signer,
        made: OnceCell<Pair>,
    },
}

enum Signer {
    Itself,
    Known(Box<Issuer>),
    /// A certificate that signs itself and was not made yet.
    Ordered(Value),
}

/// `genCA` and `genCAWithKey`
pub(super) fn authority(context: &mut Context, args: Args) -> CallResult {
    let request = Request { is_authority: true, ..request(args, args.int(1), &[], &[])? };
    order(context, request, Signer::Itself, args.value(2).as_str())
}

/// `genSelfSignedCert` and `genSelfSignedCertWithKey`
pub(super) fn self_signed(context: &mut Context, args: Args) -> CallResult {
    order(context, leaf_request(args)?, Signer::Itself, args.value(4).as_str())
}

/// `genSignedCert` and `genSignedCertWithKey`
pub(super) fn signed(context: &mut Context, args: Args) -> CallResult {
    let request = leaf_request(args)?;
    let signer = match args.object::<Certificate>(4)? {
        Certificate::Ordered { signer: Signer::Itself, .. } => Signer::Ordered(args.value(4).clone()),
        other => Signer::Known(Box::new(other.to_issuer()?)),
    };
    order(context, request, signer, args.value(5).as_str())
}

/// `buildCustomCert`
pub(super) fn custom(context: &mut Context, args: Args) -> CallResult {
    context.charge(1_000)?;
    let decode = |index, what: &str| {
        let bytes =
            decode_base64(args.str(index)).map_err(|_| CallError::new(format!("unable to decode base64 {what}")));
        bytes.map(|bytes| Str::from_bytes(&bytes))
    };
    let pair = Pair { certificate: decode(0, "certificate")?, key: decode(1, "private key")? };
    x509::read(&pair.certificate, |_| ())?;
    key::check(&pair.key)?;
    Ok(pair.into())
}

fn leaf_request(args: Args) -> CallResult<Request> {
    let list = |index| args.value(index).as_list().map_or(&[][..], |list| list);
    request(args, args.int(3), list(1), list(2))
}

fn request(args: Args, days: i64, addresses: &[Value], host_names: &[Value]) -> CallResult<Request> {
    fn each<T>(values: &[Value], what: &str, read: fn(&str) -> Option<T>) -> CallResult<Vec<T>> {
        let one = |value: &Value| {
            let text = value.as_str().ok_or_else(|| {
                CallError::new(format!("error parsing {what}: expected a string, got {}", value.type_name()))
            })?;
            // Nothing else counts the memory of the copy.
            limits::spend(16 + text.len());
            limits::descend(0, |_| read(text).ok_or_else(|| CallError::new(format!("error parsing {what}: {text}"))))
        };
        values.iter().map(one).collect()
    }
    limits::spend(args.str(0).len());
    let not_before = Moment::now();
    Ok(Request {
        common_name: args.string(0).to_lossy().into_owned(),
        addresses: each(addresses, "ip", |text| text.parse().ok())?,
        host_names: each(host_names, "alternate dns name", |text| text.is_ascii().then(|| text.to_owned()))?,
        not_after: not_before.plus(days.saturating_mul(NANOSECONDS_A_DAY).into()),
        not_before,
        is_authority: false,
    })
}

fn order(context: &Context, request: Request, signer: Signer, given_key: Option<&str>) -> CallResult {
    context.charge(1_000)?;
    Ok(Value::object(match given_key {
        Some(text) => Certificate::Ready(issue(&request, &key::from_pem(text)?, &signer)?),
        None => Certificate::Ordered { request, signer, made: OnceCell::new() },
    }))
}

fn issue(request: &Request, key: &KeyPair, signer: &Signer) -> CallResult<Pair> {
    limits::spend(key::USE_STEPS);
    let certificate = match signer {
        Signer::Itself => request.sign(key, None),
        Signer::Known(issuer) => request.sign(key, Some(issuer)),
        Signer::Ordered(ca) => request.sign(key, ca.as_object().map(Certificate::to_issuer).transpose()?.as_ref()),
    };
    Ok(Pair { certificate: certificate?.into(), key: key::to_pem(key)?.into() })
}

impl Certificate {
    fn pair(&self) -> CallResult<&Pair> {
        let (request, signer, made) = match self {
            Self::Ready(pair) => return Ok(pair),
            Self::Ordered { request, signer, made } => (request, signer, made),
        };
        if let Some(pair) = made.get() {
            return Ok(pair);
        }
        limits::spend(key::RSA_2048_STEPS);
        let key = limits::descend(0, |_| signer.make_key_meanwhile())?;
        let pair = issue(request, &key, signer)?;
        Ok(made.get_or_init(|| pair))
    }

    fn to_issuer(&self) -> CallResult<Issuer> {
        let pair = self.pair()?;
        limits::spend(key::USE_STEPS);
        Issuer::new(&pair.certificate, key::from_pem(&pair.key)?)
    }
}

impl Signer {
    /// Makes a key, on a second thread if this one has the signer's own to make.
    fn make_key_meanwhile(&self) -> CallResult<KeyPair> {
        let mut key = None;
        if let Self::Ordered(ca) = self
            && let Some(ca @ Certificate::Ordered { made, .. }) = ca.as_object()
            && made.get().is_none()
            && let Ok(helper) = thread::Builder::new().spawn(key::generate_for_certificate)
        {
            ca.pair()?;
            key = helper.join().ok().flatten();
        }
        key.or_else(key::generate_for_certificate).ok_or_else(key::cannot_generate)
    }
}

impl Object for Certificate {
    fn type_name(&self) -> &'static str {
        TYPE_NAME
    }

    /// Only the end of the budget can leave this without a pair, and then the render stops at its next step.
    fn fields(&self) -> Vec<(&'static str, Value)> {
        let fields = |pair: &Pair| vec![("Cert", pair.certificate.clone().into()), ("Key", pair.key.clone().into())];
        self.pair().map(fields).unwrap_or_default()
    }

    fn field(&self, _: &mut Context<'_>, name: &str) -> CallResult<Option<Value>> {
        Ok(match name {
            "Cert" => Some(self.pair()?.certificate.clone().into()),
            "Key" => Some(self.pair()?.key.clone().into()),
            _ => None,
        })
    }
}
