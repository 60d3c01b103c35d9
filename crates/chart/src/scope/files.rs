//! `.Files`.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;

use crate::glob::Glob;
use crate::{Content, File, base_name};
use deployer_gotemplate::{
    Args, CallError, CallResult, Context, Function, List, Map, MapType, Object, Param, Str, Value, text_of,
};

const TYPE_NAME: &str = "engine.files";
static CONTENTS: MapType = MapType { name: TYPE_NAME, zero: || Value::Bytes([].into()), ..MapType::ANY };

/// A map from paths to bytes. The bytes are copied only for a template that goes through them.
pub(super) struct Files {
    by_name: BTreeMap<String, Content>,
    /// None if a file cannot be read.
    as_map: OnceCell<Option<Map>>,
}

impl Files {
    pub fn new<'a>(files: impl Iterator<Item = &'a File>) -> Self {
        Self::of(files.map(|file| (file.name.clone(), file.content.clone())).collect())
    }

    fn of(by_name: BTreeMap<String, Content>) -> Self {
        Self { by_name, as_map: OnceCell::new() }
    }

    fn get(&self, name: &str) -> CallResult<Option<Bytes>> {
        self.by_name.get(name).map(read).transpose()
    }

    fn named(args: Args<'_>) -> CallResult<Option<Bytes>> {
        args.this::<Self>()?.get(args.str(0))
    }

    fn glob(context: &mut Context<'_>, args: Args<'_>) -> CallResult {
        let files = &args.this::<Self>()?.by_name;
        context.charge(files.len().saturating_mul(args.str(0).len()))?;
        // In Helm, a malformed pattern matches everything.
        let glob = Glob::files(args.str(0));
        let matching = files.iter().filter(|(name, _)| glob.as_ref().is_none_or(|glob| glob.matches(name)));
        Ok(Value::object(Self::of(matching.map(|(name, data)| (name.clone(), data.clone())).collect())))
    }

    fn lines(_: &mut Context<'_>, args: Args<'_>) -> CallResult {
        let Some(data) = Self::named(args)? else { return Ok(List::typed(List::STRINGS, Vec::new()).into()) };
        if data.is_empty() {
            return Err(CallError::new(format!("{} is empty, which Helm does not allow here", args.str(0))));
        }
        Ok(List::of_strings(text_of(data.strip_suffix(b"\n").unwrap_or(&data)).split('\n')).into())
    }

    /// YAML for the `data` of a ConfigMap or Secret.
    fn as_data(args: Args<'_>, encode: fn(&[u8]) -> Str) -> CallResult {
        let files = args.this::<Self>()?.by_name.iter();
        let entries = files.map(|(name, content)| Ok((base_name(name), encode(&read(content)?).into())));
        Ok(crate::convert::to_yaml(&entries.collect::<CallResult<Map>>()?.into())?.into())
    }
}

fn read(content: &Content) -> CallResult<Bytes> {
    content.read().map_err(CallError::new)
}

impl Object for Files {
    fn type_name(&self) -> &'static str {
        TYPE_NAME
    }

    fn field(&self, _: &mut Context<'_>, name: &str) -> CallResult<Option<Value>> {
        Ok(Some(Value::Bytes((*self.get(name)?.unwrap_or_default()).into())))
    }

    fn method(&self, name: &str) -> Option<Function> {
        const PATH: &[Param] = &[Param::Str];
        Some(match name {
            "Get" => Function::new(PATH, |_, args| Ok(Str::from_bytes(&Self::named(args)?.unwrap_or_default()).into())),
            "GetBytes" => Function::new(PATH, |context, args| {
                let data = Self::named(args)?.unwrap_or_default();
                context.charge(data.len() / 16)?;
                Ok(Value::Bytes((*data).into()))
            }),
            "Glob" => Function::new(PATH, Self::glob),
            "Lines" => Function::new(PATH, Self::lines),
            "AsConfig" => Function::new(&[], |_, args| Self::as_data(args, Str::from_bytes)),
            "AsSecrets" => {
                Function::new(&[], |_, args| Self::as_data(args, |data| BASE64_STANDARD.encode(data).into()))
            }
            _ => return None,
        })
    }

    fn underlying(&self) -> Option<Value> {
        let entries =
            self.by_name.iter().map(|(name, it)| Some((name.as_str(), Value::Bytes((*it.read().ok()?).into()))));
        let whole = || Some(entries.collect::<Option<Map>>()?.with_type(&CONTENTS));
        self.as_map.get_or_init(whole).clone().map(Into::into)
    }
}
