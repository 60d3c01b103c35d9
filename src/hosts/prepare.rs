//! Gives each host its files, kernel settings, services and images.

use std::collections::{BTreeMap, BTreeSet};

use super::payload::Image;
use super::records::{self, Phase, ROSTER, STALE};
use super::registry::{self, Registry};
use super::script::{Content, File, Script, pairs};
use super::spec::{HookPoint, Role};
use super::{Build, Machine, all, counted, marking, settings};
use crate::error::{Error, Result};

/// Up to this many files are named, and more are counted.
const NAMED_FILES: usize = 3;

/// How a host differs from what is wanted, as pairs such as `stopped containerd`.
struct Differences(BTreeSet<(String, String)>);

impl Differences {
    fn has(&self, key: &str, value: &str) -> bool {
        self.0.contains(&(key.to_owned(), value.to_owned()))
    }
}

/// What a host lacks.
pub(super) struct Preparation<'a> {
    pub machine: &'a Machine,
    files: Vec<File>,
    kernel: BTreeMap<String, String>,
    /// The units that read one of `files`.
    stale: Vec<&'static str>,
    differences: Differences,
}

impl Preparation<'_> {
    /// Whether it could harm a host that is in service. Loading an image or enabling a unit cannot.
    pub fn is_disturbing(&self) -> bool {
        !self.files.is_empty() || self.may_restart_something()
    }

    /// Whether harm may show only after a while. The kubelet restarts a static pod whose manifest has changed.
    pub fn may_restart_something(&self) -> bool {
        self.has_stopped_service()
            || self.is_unchecked()
            || !self.stale.is_empty()
            || self.machine.units().iter().any(|unit| self.differences.has("stale", unit))
            || !self.kernel.is_empty()
            || self.files.iter().any(|file| file.path.starts_with("/etc/kubernetes/"))
            || self.machine.has_hook_to_run(HookPoint::BeforePrepare)
    }

    pub fn has_stopped_service(&self) -> bool {
        self.machine.units().iter().any(|unit| self.differences.has("stopped", unit))
    }

    /// Whether an earlier run changed the host, and did not see it healthy afterwards.
    pub fn is_unchecked(&self) -> bool {
        self.differences.has("unchecked", "host")
    }
}

impl Build {
    pub async fn prepare(&self) -> Result<()> {
        let registries = self.machines.iter().filter(|machine| machine.host.has(Role::Registry));
        let registries = registries.map(|it| Registry::new(it.ip, &it.facts)).collect::<Result<Vec<_>>>()?;
        let (unfinished, others): (Vec<_>, Vec<_>) = self.machines.iter().partition(|machine| machine.course.resets);
        // The members come first, as etcd must run for a member to be removed from it.
        let (in_service, new): (Vec<_>, Vec<_>) = others.into_iter().partition(|machine| machine.is_in_service());
        let lacking = all(in_service.iter().map(|machine| self.compare(machine, &registries)).collect()).await?;
        // A registry that is new must run before the others are pointed to it.
        all(new.iter().map(|machine| self.prepare_host(machine, &registries)).collect()).await?;
        self.roll_out(lacking, &registries).await?;
        self.refuse_former_members().await?;
        self.remove_stale_etcd_members().await?;
        all(unfinished.iter().map(|machine| self.reset_attempt(machine)).collect()).await?;
        all(unfinished.iter().map(|machine| self.prepare_host(machine, &registries)).collect()).await?;

        let roster = records::encode(&self.roster());
        let is_behind = |it: &&Machine| it.facts.roster.as_ref().map(records::encode).as_ref() != Some(&roster);
        for machine in self.members(Role::ControlPlane).filter(is_behind).collect::<Vec<_>>() {
            if self.journal.permits(machine.name(), "update its list of the cluster's hosts") {
                machine.session.run(Script::copy([File::public(ROSTER, roster.as_str())])).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn prepare_host(&self, machine: &Machine, registries: &[Registry]) -> Result<()> {
        let Machine { host, session, facts, .. } = machine;
        if facts.mark.is_none() && !self.journal.is_dry_run {
            session.run(marking(&self.spec, &host.identity, Phase::Prepared)).await?;
        }
        self.run_hooks_on(machine, HookPoint::BeforePrepare).await?;
        self.carry_out(&self.compare(machine, registries).await?).await
    }

    /// Changes nothing.
    async fn compare<'a>(&self, machine: &'a Machine, registries: &[Registry]) -> Result<Preparation<'a>> {
        let mut subnets = self.spec.pod_subnet.iter().chain(&self.spec.service_subnet);
        let has_ipv6 = machine.ip.is_ipv6() || subnets.any(|subnet| subnet.contains(':'));
        let mut kernel = settings::kernel_settings(&self.spec, has_ipv6);
        kernel.retain(|_, _| machine.host.identity.runs_kubelet());
        let mut files = self.files_for(machine, registries, &kernel).await?;
        let differences = inspect(machine, &files, &kernel, &machine.units()).await?;

        files.retain(|file| differences.has("file", &file.path));
        kernel.retain(|path, _| differences.has("setting", path));
        let mut stale = machine.units();
        stale.retain(|unit| files.iter().any(|file| settings::is_read_by(unit, &file.path)));
        Ok(Preparation { machine, files, kernel, stale, differences })
    }

    pub(super) async fn carry_out(&self, preparation: &Preparation<'_>) -> Result<()> {
        let Preparation { machine, files, kernel, stale, differences } = preparation;
        if !files.is_empty() && self.journal.permits(machine.name(), format!("write {}", describe(files))) {
            // If the run ends between the copy and the restart, these tell the next one.
            let reminders = stale.iter().map(|unit| File::public(format!("{STALE}/{unit}"), ""));
            machine.session.run(Script::copy(reminders).files(files.clone())).await?;
        }
        let names: Vec<_> = kernel.keys().map(|path| path.replace('/', ".")).collect();
        if !kernel.is_empty() && self.journal.permits(machine.name(), format!("set {}", names.join(", "))) {
            let script = Script::new("setting the kernel up", include_str!("scripts/kernel.sh"));
            machine.session.run(script.scratch_file("settings", lines(kernel))).await?;
        }
        self.run_services(machine, stale, differences).await?;
        let has_registry = self.machines.iter().any(|machine| machine.host.has(Role::Registry));
        self.load_images(machine, has_registry, differences).await
    }

    /// Of two files with one path, the stack's own wins over the bundle's, and that over ours.
    async fn files_for(
        &self,
        machine: &Machine,
        registries: &[Registry],
        kernel: &BTreeMap<String, String>,
    ) -> Result<Vec<File>> {
        let Machine { host, platform, facts, .. } = machine;
        let program = |name: &str| {
            let path = self.payload.program(name, platform, facts);
            path.ok_or_else(|| Error::input(format!("host {} has no {name}", host.name())))
        };
        let mut files = Vec::new();
        if host.identity.runs_kubelet() {
            files.extend(settings::containerd(&self.spec, &self.payload.distribution, &program("containerd")?)?);
            files.extend(settings::kubelet(&self.spec, host, &program("kubelet")?));
            files.extend(settings::kernel(kernel));
            files.extend(registry::mirror_files(registries, &self.payload)?);
        }
        if let Some(own) = registries.iter().find(|registry| registry.address.ip() == machine.ip) {
            files.extend(own.files(&program("registry")?, &self.payload).await?);
        }
        files.extend(self.payload.files(platform)?);
        for extra in &host.files {
            files.push(File {
                path: extra.path.clone(),
                mode: extra.mode,
                content: Content::Bytes(extra.content.clone()),
            });
        }
        let last: BTreeMap<_, _> = files.iter().map(|file| (file.path.clone(), file.clone())).collect();
        let mut seen = BTreeSet::new();
        Ok(files.iter().filter(|file| seen.insert(&file.path)).map(|file| last[&file.path].clone()).collect())
    }

    async fn run_services(&self, machine: &Machine, stale: &[&str], differences: &Differences) -> Result<()> {
        let mut requests = Vec::new();
        for unit in machine.units() {
            let is_stopped = differences.has("stopped", unit);
            let is_stale = stale.contains(&unit) || differences.has("stale", unit);
            // The kubelet has nothing to do until kubeadm has set it up.
            let must_run = unit != "kubelet" || machine.is_member();
            let (request, verb) = match () {
                () if must_run && is_stopped => ("restart", "start"),
                () if must_run && is_stale => ("restart", "restart"),
                () if is_stale || differences.has("disabled", unit) => ("enable", "enable"),
                () => continue,
            };
            if self.journal.permits(machine.name(), format!("{verb} {unit}")) {
                requests.push(format!("{request}:{unit}"));
            }
        }
        if !requests.is_empty() {
            let shown = format!("systemctl {}", requests.join(", ").replace(':', " "));
            machine.session.run(Script::new(shown, include_str!("scripts/services.sh")).arguments(requests)).await?;
        }
        Ok(())
    }

    async fn load_images(&self, machine: &Machine, has_registry: bool, differences: &Differences) -> Result<()> {
        let Machine { host, platform, session, .. } = machine;
        let is_loaded = |image: &Image| {
            image.names.iter().all(|name| differences.has("image", &format!("{name}={}", image.bundled.digest())))
        };
        let mut images = self.payload.images_for(host, platform, self.spec.runs_etcd(&host.identity), has_registry)?;
        images.retain(|image| !is_loaded(image));
        if !images.is_empty() && self.journal.permits(host.name(), format!("load {}", counted(images.len(), "image"))) {
            let names: Vec<_> = images.iter().flat_map(|image| image.names.clone()).collect();
            let script = Script::new("ctr images import", include_str!("scripts/images.sh")).arguments(names);
            session.run(script.input(self.payload.archive(&images, platform).await?)).await?;
        }
        Ok(())
    }
}

async fn inspect(
    machine: &Machine,
    files: &[File],
    kernel: &BTreeMap<String, String>,
    units: &[&str],
) -> Result<Differences> {
    let line = |file: &File| format!("{:o} {} {}\n", file.mode, file.content.digest().hex(), file.path);
    let script = Script::new("comparing files and services", include_str!("scripts/inspect.sh"))
        .arguments(units.iter().copied())
        .scratch_file("files", files.iter().map(line).collect::<String>())
        .scratch_file("settings", lines(kernel));
    let output = machine.session.run(script).await?;
    Ok(Differences(pairs(&output).map(|(key, value)| (key.to_owned(), value.to_owned())).collect()))
}

fn lines(settings: &BTreeMap<String, String>) -> String {
    settings.iter().map(|(path, value)| format!("{path} {value}\n")).collect()
}

fn describe(files: &[File]) -> String {
    if files.len() <= NAMED_FILES {
        return files.iter().map(|file| file.path.as_str()).collect::<Vec<_>>().join(", ");
    }
    format!(
        "{} files, {} MiB",
        files.len(),
        files.iter().map(|file| file.content.size()).sum::<u64>().div_ceil(1 << 20)
    )
}
