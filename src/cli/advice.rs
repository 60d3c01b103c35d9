//! Turns the options that the library's hints name into what the user would type: a flag, or a key of a step.

use std::sync::LazyLock;

use clap::CommandFactory;
use deployer::Error;
use deployer::stack::StackError;
use serde_json::Value;

/// The options whose flag is not simply their name.
const OTHER_FLAGS: [(&str, &str); 3] = [("credentials", "username"), ("named", "name"), ("validation", "validate")];

/// The options that warnings and reasons may name. Unlike an error, these are plain text.
const OPTIONS_IN_NOTES: [&str; 5] = ["allow_run", "delete_data", "prune", "prune_hosts", "recreate"];

/// The long flags of the subcommand that is running.
static FLAGS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut root = super::Cli::command();
    root.build();
    let Ok(matches) = root.clone().try_get_matches() else { return Vec::new() };
    let (mut command, mut matches) = (&root, &matches);
    while let Some((name, inner)) = matches.subcommand()
        && let Some(subcommand) = command.find_subcommand(name)
    {
        (command, matches) = (subcommand, inner);
    }
    command.get_arguments().filter_map(|argument| Some(argument.get_long()?.to_owned())).collect()
});

/// Rewrites the hints in `text`, which is how `error` prints.
pub fn in_error(text: String, error: &anyhow::Error) -> String {
    let of_stack = error.downcast_ref().into_iter().flat_map(StackError::errors);
    let errors = error.chain().filter_map(|cause| cause.downcast_ref::<Error>()).chain(of_stack);
    errors.fold(text, |text, error| match error.hint() {
        Some(hint) => text.replace(hint, &spell_all(hint, error.options(), &FLAGS)),
        None => text,
    })
}

/// Rewrites the hint of each serialized error in `value`.
pub fn in_json(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(in_json),
        Value::Object(fields) => {
            if let (Some(Value::String(hint)), Some(Value::Array(options))) =
                (fields.get("hint"), fields.get("options"))
            {
                let hint = spell_all(hint, &Vec::from_iter(options.iter().filter_map(Value::as_str)), &FLAGS);
                fields.insert("hint".into(), hint.into());
            }
            fields.values_mut().for_each(in_json);
        }
        _ => {}
    }
}

/// Rewrites a warning, a step's message, or the reason for what happens to an object.
pub fn in_note(text: &str) -> String {
    let names_one = OPTIONS_IN_NOTES.iter().any(|option| text.contains(&format!("`{option}`")));
    if names_one { spell_all(text, &OPTIONS_IN_NOTES, &FLAGS) } else { text.to_owned() }
}

/// An option stands in backticks, alone or followed by a value, as in `` `only dns` ``.
fn spell_all(text: &str, options: &[&str], flags: &[String]) -> String {
    let parts = text.split('`').enumerate().map(|(place, part)| {
        let (option, value) = part.split_once(' ').map_or((part, None), |(option, value)| (option, Some(value)));
        match place % 2 {
            0 => part.to_owned(),
            _ if options.contains(&option) => spell(option, value, flags),
            _ => format!("`{part}`"),
        }
    });
    parts.collect()
}

fn spell(option: &str, value: Option<&str>, flags: &[String]) -> String {
    let other = OTHER_FLAGS.iter().find(|(name, _)| *name == option);
    let flag = other.map_or_else(|| option.replace('_', "-"), |(_, flag)| (*flag).to_owned());
    let reads_stack = flags.iter().any(|it| it == "var");
    match value {
        // The flag for the namespace of a stack would not reach a step that has its own.
        _ if reads_stack && (option == "namespace" || !flags.contains(&flag)) => {
            let capitalize = |word: &str| word[..1].to_uppercase() + &word[1..];
            let mut words = flag.split('-');
            let key = words.next().unwrap_or_default().to_owned() + &String::from_iter(words.map(capitalize));
            format!("`{key}{}` on the step", value.map(|value| format!(": {value}")).unwrap_or_default())
        }
        Some(value) => format!("--{flag} {value}"),
        None => format!("--{flag}"),
    }
}
