//! The template functions, against the real Helm.

mod crypto;
mod limits;
mod table;
mod yaml;

use data_encoding::BASE64;

use crate::support::{Cmd, Scratch, repo};

/// The programs that render.
#[derive(Clone, Copy, Debug)]
enum Tool {
    Helm,
    Deployer,
}

/// A chart whose one template is a ConfigMap with an entry for each snippet.
struct Snippets {
    scratch: Scratch,
    count: usize,
}

impl Snippets {
    /// Snippet `n`, counted from 1, is on line `n` of the template, which is where an error will point.
    fn new(snippets: &[impl AsRef<str>]) -> Self {
        let mut template = String::new();
        for (index, snippet) in snippets.iter().enumerate() {
            template += &format!("{{{{- define \"{index}\" }}}}{}{{{{ end }}}}\n", snippet.as_ref());
        }
        template += "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: results\ndata:\n";
        for index in 0..snippets.len() {
            template += &format!("  case{index}: \"{{{{ include \"{index}\" . | b64enc }}}}\"\n");
        }
        let scratch = Scratch::new();
        scratch.write("chart/Chart.yaml", "apiVersion: v2\nname: cases\nversion: 1.0.0\n");
        scratch.write("chart/values.yaml", std::fs::read(repo("testdata/functions/values.yaml")).unwrap());
        scratch.write("chart/note.txt", "hi\n");
        scratch.write("chart/templates/cases.yaml", template);
        Self { scratch, count: snippets.len() }
    }

    fn command(&self, tool: Tool) -> Cmd {
        match tool {
            Tool::Helm => self.scratch.helm("template test ./chart").env("TZ", "UTC"),
            // No function may take notice of these.
            Tool::Deployer => self.scratch.deployer("template test ./chart").env("TZ", "Asia/Tokyo").env("TZDIR", "/"),
        }
    }

    /// What each snippet prints.
    fn render(&self, tool: Tool) -> Vec<Vec<u8>> {
        let data = &self.command(tool).ok().documents()[0]["data"];
        let result = |index| BASE64.decode(data[format!("case{index}")].as_str().unwrap().as_bytes()).unwrap();
        (0..self.count).map(result).collect()
    }
}

fn render<const N: usize>(tool: Tool, snippets: [&str; N]) -> [String; N] {
    let results = Snippets::new(&snippets).render(tool);
    std::array::from_fn(|index| String::from_utf8(results[index].clone()).unwrap())
}
