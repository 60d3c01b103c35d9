//! The flags that give a chart its values.

use std::path::PathBuf;

use deployer::Values;

#[derive(clap::Args)]
pub struct ValuesArgs {
    /// A YAML file of values, a URL, or - for standard input; later files win
    #[arg(short = 'f', long = "values", value_name = "FILE", value_delimiter = ',', help_heading = "Values")]
    files: Vec<PathBuf>,
    /// A Go template that renders values; they override -f, and --set overrides them
    #[arg(long, value_name = "FILE", requires = "values_context", help_heading = "Values")]
    values_template: Option<PathBuf>,
    /// A YAML or JSON file that the values template sees as `.`
    #[arg(long, value_name = "FILE", requires = "values_template", help_heading = "Values")]
    values_context: Option<PathBuf>,
    /// Set values, as in a.b=1,c[0]=x,d={y,z}
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Values")]
    set: Vec<String>,
    /// Set values that are always strings
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Values")]
    set_string: Vec<String>,
    /// Set values written as JSON, or give one JSON object
    #[arg(long, value_name = "KEY=JSON", help_heading = "Values")]
    set_json: Vec<String>,
    /// Set values to the text of files or URLs
    #[arg(long, value_name = "KEY=FILE", help_heading = "Values")]
    set_file: Vec<String>,
    /// Set one string, in which commas and backslashes have no special meaning
    #[arg(long, value_name = "KEY=VALUE", help_heading = "Values")]
    set_literal: Vec<String>,
}

impl ValuesArgs {
    pub fn values(&self) -> anyhow::Result<Values> {
        let mut values = self.files.iter().fold(Values::new(), Values::file);
        if let (Some(template), Some(context)) = (&self.values_template, &self.values_context) {
            values = values.template_file(template, context);
        }
        values = self.set.iter().fold(values, Values::set);
        values = self.set_string.iter().fold(values, Values::set_string);
        values = self.set_json.iter().fold(values, Values::set_json);
        values = self.set_file.iter().fold(values, Values::set_file);
        Ok(self.set_literal.iter().fold(values, Values::set_literal))
    }
}
