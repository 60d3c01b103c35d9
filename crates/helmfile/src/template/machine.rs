//! Answers the template functions that reach outside the template.

use deployer_core::error::{Error, ErrorKind, Result};
use deployer_gotemplate::sprig::crypto::MasterKey;
use deployer_gotemplate::{CallError, CallResult, Function, List, Object, Str, Value, bytes_of};

use super::Renderer;
use crate::{Command, FileKind, Purpose, files};

/// Bounds the time that `derivePassword` can take, to about a minute.
const MAX_MASTER_KEYS: usize = 500;

pub struct Machine<'a> {
    pub renderer: &'a Renderer<'a>,
    /// What the template's paths are relative to.
    pub folder: &'a str,
}

impl deployer_gotemplate::Host for Machine<'_> {
    fn ask(&self, question: &str, args: &[Value]) -> CallResult {
        // The place of the call says more than that of a file which could not be read.
        self.answer(question, args).map_err(|error| match error.location() {
            Some(at) => Error::new(error.kind(), format!("{at}: {}", error.message())).into(),
            None => error.into(),
        })
    }
}

impl Machine<'_> {
    fn answer(&self, question: &str, args: &[Value]) -> Result<Value> {
        let (host, first) = (self.renderer.host, text(args, 0));
        let path = || files::join(self.folder, first);
        if ["exec", "envExec", "readFile", "readDir", "readDirEntries"].contains(&question) {
            const SWITCH: &str = "HELMFILE_DISABLE_INSECURE_FEATURES";
            if host.setting(SWITCH).is_some_and(|it| ["1", "t", "true"].contains(&it.to_lowercase().as_str())) {
                return Err(Error::input(format!("{SWITCH} switches it off")));
            }
        }
        Ok(match question {
            "env" => host.variable(first)?.unwrap_or_default().into(),
            "requiredEnv" => match host.variable(first)?.filter(|value| !value.is_empty()) {
                Some(value) => value.into(),
                None => return Err(Error::input(format!("the environment variable {first} is not set"))),
            },
            "expandenv" => expand(first, |name| Ok(host.variable(name)?.unwrap_or_default()))?.into(),
            "exec" => self.exec(&Value::Nil, args)?,
            "envExec" => self.exec(&args[0], &args[1..])?,
            "isFile" => (host.kind(&path())? == Some(FileKind::File)).into(),
            "isDir" => (host.kind(&path())? == Some(FileKind::Folder)).into(),
            "readFile" => Str::from_bytes(&host.read(&path())?).into(),
            "readDir" => {
                let entries = self.entries(&path())?.into_iter().filter(|entry| !entry.is_folder);
                List::of_strings(entries.map(|entry| files::join(first, &entry.name))).into()
            }
            "readDirEntries" => {
                List::typed("[]fs.DirEntry", self.entries(&path())?.into_iter().map(Value::object).collect()).into()
            }
            "vals" => {
                let mut value = args[0].to_json()?;
                self.renderer.vals.expand(host, self.folder, &mut value)?;
                Value::from_json_with_integers(&value)
            }
            _ => self.derive_password(args)?,
        })
    }

    /// `args` are the program, its arguments, and perhaps its input.
    fn exec(&self, variables: &Value, args: &[Value]) -> Result<Value> {
        let as_text = |value: &Value| {
            let refuse = || Error::input(format!("arguments and variables must be strings, not {}", value.type_name()));
            value.as_str().map(str::to_owned).ok_or_else(refuse)
        };
        let arguments =
            args[1].as_list().into_iter().flat_map(|list| list.iter()).map(as_text).collect::<Result<_>>()?;
        let variables = variables.as_map().map(|map| map.to_vec()).unwrap_or_default();
        let variables =
            variables.iter().map(|(name, it)| Ok((name.to_string(), as_text(it)?))).collect::<Result<_>>()?;
        let command =
            Command { program: text(args, 0).to_owned(), arguments, variables, folder: self.folder.to_owned() };
        let output = self.renderer.host.run(&command, &bytes_of(text(args, 2)), Purpose::Exec)?;
        Ok(Str::from_bytes(&output).into())
    }

    fn entries(&self, folder: &str) -> Result<Vec<Entry>> {
        let host = self.renderer.host;
        let mut names = host.list(folder)?;
        names.sort();
        let entry = |name: String| {
            Ok(Entry { is_folder: host.kind(&files::join(folder, &name))? == Some(FileKind::Folder), name })
        };
        names.into_iter().map(entry).collect()
    }

    /// `args` are a counter, the type of password, the master password, the user and the site.
    fn derive_password(&self, args: &[Value]) -> Result<Value> {
        let mut keys = self.renderer.master_keys.borrow_mut();
        let owner = (text(args, 2).to_owned(), text(args, 3).to_owned());
        if !keys.contains_key(&owner) {
            if keys.len() >= MAX_MASTER_KEYS {
                let message = format!("passwords are derived for more than {MAX_MASTER_KEYS} users");
                return Err(Error::new(ErrorKind::Limit, message));
            }
            keys.insert(owner.clone(), MasterKey::new(&owner.0, &owner.1)?);
        }
        Ok(keys[&owner].password(args[0].as_int().unwrap_or_default() as u32, text(args, 1), text(args, 4)).into())
    }
}

fn text(args: &[Value], index: usize) -> &str {
    args.get(index).and_then(Value::as_str).unwrap_or_default()
}

/// Replaces each `$NAME` and `${NAME}`.
fn expand(text: &str, value_of: impl Fn(&str) -> Result<String>) -> Result<String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        expanded.push_str(before);
        let length = match after.bytes().next() {
            // As in a shell, these are names of one character.
            Some(b'0'..=b'9' | b'*' | b'#' | b'$' | b'@' | b'!' | b'?' | b'-') => 1,
            _ => after.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count(),
        };
        let name;
        (name, rest) = after.strip_prefix('{').and_then(|it| it.split_once('}')).unwrap_or(after.split_at(length));
        expanded.push_str(&if rest.len() == after.len() { "$".to_owned() } else { value_of(name)? });
    }
    Ok(expanded + rest)
}

/// An item of `readDirEntries`.
struct Entry {
    name: String,
    is_folder: bool,
}

impl Object for Entry {
    fn type_name(&self) -> &'static str {
        "*os.unixDirent"
    }

    fn method(&self, name: &str) -> Option<Function> {
        Some(match name {
            "Name" => Function::new(&[], |_, args| Ok(args.this::<Self>()?.name.as_str().into())),
            "IsDir" => Function::new(&[], |_, args| Ok(args.this::<Self>()?.is_folder.into())),
            "Info" | "Type" => Function::new(&[], |_, _| Err(CallError::new("only `Name` and `IsDir` are supported"))),
            _ => return None,
        })
    }
}
