//! Charts that are too large.

use super::{CHART_YAML, archive, chart_with};

const MIB: usize = 1 << 20;

#[test]
fn a_file_over_five_mebibytes_is_refused() {
    let scratch = chart_with("a: 1");
    let large = vec![0; 5 * MIB + 1];
    scratch.write("app.tgz", archive(&[("app/Chart.yaml", CHART_YAML.as_bytes()), ("app/large", &large)]));
    scratch.write("app/large", large);
    for chart in ["./app", "app.tgz"] {
        scratch.deployer("template demo").arg(chart).fails_with("large is larger than the limit of 5 MiB");
    }
}

#[test]
fn nested_archives_are_counted_together() {
    let scratch = chart_with("a: 1");
    let subchart = archive(&[("app/Chart.yaml", CHART_YAML.as_bytes()), ("app/zeros", &vec![0; 4 * MIB])]);
    for number in 0..26 {
        scratch.write(format!("app/charts/{number}.tgz"), &subchart);
    }
    scratch.deployer("template demo ./app").fails_with("larger than the limit of 100 MiB");
}

#[test]
fn archives_cannot_nest_without_end() {
    let wrap = |inner: Vec<u8>, _| archive(&[("app/Chart.yaml", CHART_YAML.as_bytes()), ("app/charts/a.tgz", &inner)]);
    let scratch = chart_with("");
    scratch.write("app.tgz", (0..40).fold(archive(&[("app/Chart.yaml", CHART_YAML.as_bytes())]), wrap));
    scratch.deployer("template demo app.tgz").fails_with("subcharts are nested deeper than the limit of 32");
}

#[test]
fn aliases_cannot_multiply_without_end() {
    let scratch = chart_with("a: 1");
    let aliases: String =
        (0..10).map(|number| format!("- {{name: app, version: 1.0.0, alias: a{number}}}\n")).collect();
    for depth in 0..9 {
        let dependencies = if depth < 8 { &aliases[..] } else { "" };
        scratch.write(
            format!("app/{}Chart.yaml", "charts/app/".repeat(depth)),
            format!("{CHART_YAML}dependencies:\n{dependencies}"),
        );
    }
    scratch.deployer("template demo ./app").fails_with("aliases make more than the limit of 2000 subcharts");
}
