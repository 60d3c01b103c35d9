//! Gives each host its files, kernel settings, services and images.

use std::collections::{BTreeMap, BTreeSet};

use super::payload::Image;
use super::records::{self, Phase, ROSTER, STALE};
use super::registry::{self, Registry};
use super::script::{File, FileContent, Script, pairs};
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

    fn all(&self, key: &str) -> impl Iterator<Item = &String> {
        self.0.iter().filter(move |(own, _)| own == key).map(|(_, value)| value)
    }
}

/// What the hosts that are in service lack.
pub(crate) struct Needs<'a> {
    pub(super) hosts: Vec<Preparation<'a>>,
    pub(super) registries: Vec<Registry>,
}

/// What a host lacks.
pub(super) struct Preparation<'a> {
    pub machine: &'a Machine,
    files: Vec<File>,
    /// The files that we made for the stack's `files`, and that it no longer has.
    unwanted: Vec<String>,
    renews_certificates: bool,
    has_images: bool,
    kernel: BTreeMap<String, String>,
    /// The units that read one of `files`.
    stale: Vec<&'static str>,
    differences: Differences,
}

impl Preparation<'_> {
    /// Whether the changes could harm a host that is in service. Loading an image or enabling a unit cannot.
    pub fn is_disturbing(&self) -> bool {
        !self.files.is_empty() || !self.unwanted.is_empty() || self.may_restart_something()
    }

    /// Whether harm may show only after a while. The kubelet restarts a static pod whose manifest has changed.
    pub fn may_restart_something(&self) -> bool {
        self.has_stopped_service()
            || self.is_unchecked()
            || !self.stale.is_empty()
            || self.machine.units().iter().any(|unit| self.differences.has("stale", unit))
            || !self.kernel.is_empty()
            || self.renews_certificates
            || self.unwanted.iter().any(|path| path.starts_with("/etc/kubernetes/"))
            || self.files.iter().any(|file| file.path.starts_with("/etc/kubernetes/"))
            || self.machine.has_hook_to_run(HookPoint::BeforePrepare)
    }

    /// Whether it gets another build of a program that it has.
    pub fn replaces(&self, program: &str) -> bool {
        self.files.iter().any(|file| is_program(file, program) && !self.differences.has("absent", &file.path))
    }

    /// Takes a program out of the files to write, for the caller to write it earlier.
    pub fn take_program(&mut self, program: &str) -> Vec<File> {
        self.files.extract_if(.., |file| is_program(file, program)).collect()
    }

    pub fn restart(&mut self, unit: &'static str) {
        self.stale.push(unit);
    }

    pub fn has_stopped_service(&self) -> bool {
        self.machine.units().iter().any(|unit| self.differences.has("stopped", unit))
    }

    /// Whether an earlier run changed the host, and did not see it healthy afterwards.
    pub fn is_unchecked(&self) -> bool {
        self.differences.has("unchecked", "host")
    }
}

fn is_program(file: &File, name: &str) -> bool {
    file.path.ends_with(&format!("bin/{name}"))
}

impl Build {
    /// Compares each host that is in service with what it should have. It changes nothing.
    pub(super) async fn needs(&self) -> Result<Needs<'_>> {
        let registries = self.machines.iter().filter(|machine| machine.host.has(Role::Registry));
        let registries = registries
            .map(|it| Registry::new(it.ip, &it.facts, self.renews_certificates))
            .collect::<Result<Vec<_>>>()?;
        let in_service = self.machines.iter().filter(|machine| machine.is_in_service());
        let hosts = all(in_service.map(|machine| self.compare(machine, &registries)).collect()).await?;
        Ok(Needs { hosts, registries })
    }

    pub async fn prepare(&self, Needs { hosts: lacking, registries }: Needs<'_>) -> Result<()> {
        self.settle_unjudged_changes().await?;
        let (unfinished, others): (Vec<_>, Vec<_>) = self.machines.iter().partition(|machine| machine.host_plan.resets);
        // The members come first, as etcd must run for a member to be removed from it.
        let new = Vec::from_iter(others.into_iter().filter(|machine| !machine.is_in_service()));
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

    /// Compares one host with what it should have. It changes nothing.
    async fn compare<'a>(&self, machine: &'a Machine, registries: &[Registry]) -> Result<Preparation<'a>> {
        let mut subnets = self.spec.pod_subnet.iter().chain(&self.spec.service_subnet);
        let has_ipv6 = machine.ip.is_ipv6() || subnets.any(|subnet| subnet.contains(':'));
        let mut kernel = settings::kernel_settings(&self.spec, has_ipv6);
        kernel.retain(|_, _| machine.host.identity.runs_kubelet());
        let mut files = self.files_for(machine, registries, &kernel).await?;
        let differences = inspect(machine, &files, &kernel, &machine.units()).await?;

        let unwanted = Vec::from_iter(
            differences.all("created").filter(|path| files.iter().all(|file| file.path != **path)).cloned(),
        );
        files.retain(|file| differences.has("file", &file.path));
        kernel.retain(|path, _| differences.has("setting", path));
        let mut stale = machine.units();
        stale.retain(|unit| {
            files.iter().map(|file| &file.path).chain(&unwanted).any(|path| settings::is_read_by(unit, path))
        });
        let renews_certificates = self.needs_renewal(machine);
        Ok(Preparation { machine, files, unwanted, renews_certificates, has_images: false, kernel, stale, differences })
    }

    pub(super) async fn carry_out(&self, preparation: &Preparation<'_>) -> Result<()> {
        let Preparation { machine, kernel, stale, differences, .. } = preparation;
        self.change_files(preparation).await?;
        let names: Vec<_> = kernel.keys().map(|path| path.replace('/', ".")).collect();
        if !kernel.is_empty() && self.journal.permits(machine.name(), format!("set {}", names.join(", "))) {
            let script = Script::new("setting the kernel up", include_str!("scripts/kernel.sh"));
            machine.session.run(script.scratch_file("settings", lines(kernel))).await?;
        }
        // Images need containerd, and the services of the endpoint need their images.
        let mut first = machine.units();
        let rest = first.split_off(if machine.services.is_empty() { first.len() } else { 1 });
        self.run_services(machine, &first, stale, differences).await?;
        if !preparation.has_images {
            self.load_images(machine, differences).await?;
        }
        for service in machine.services {
            let (image, folder) = service.source(&self.payload)?;
            if !differences.has("unpacked", &folder)
                && self.journal.permits(machine.name(), format!("unpack {}", service.image))
            {
                let script = Script::new("ctr images mount", include_str!("scripts/unpack.sh"));
                machine.session.run(script.arguments(image.names.into_iter().take(1).chain([folder]))).await?;
            }
        }
        self.run_services(machine, &rest, stale, differences).await?;
        if preparation.renews_certificates {
            self.renew_certificates(machine).await?;
        }
        Ok(())
    }

    async fn change_files(&self, preparation: &Preparation<'_>) -> Result<()> {
        let Preparation { machine, files, unwanted, stale, differences, .. } = preparation;
        // If the run ends between the change and the restart, these tell the next one.
        let reminders = || stale.iter().map(|unit| File::public(format!("{STALE}/{unit}"), ""));
        let new = Vec::from_iter(
            machine.host.files.iter().map(|file| &file.path).filter(|path| differences.has("absent", path)),
        );
        let removes =
            !unwanted.is_empty() && self.journal.permits(machine.name(), format!("remove {}", unwanted.join(", ")));
        if removes || !new.is_empty() && !self.journal.is_dry_run {
            // A file is listed before it is made, so that none is ever taken for one that was there before.
            let kept =
                BTreeSet::from_iter(differences.all("created").filter(|path| !unwanted.contains(path)).chain(new));
            let script = Script::new("listing the files that deployer has created", include_str!("scripts/created.sh"))
                .files(reminders());
            let (keep, remove) =
                (kept.iter().map(|path| format!("{path}\n")), unwanted.iter().map(|path| format!("{path}\n")));
            machine
                .session
                .run(
                    script
                        .scratch_file("keep", String::from_iter(keep))
                        .scratch_file("remove", String::from_iter(remove)),
                )
                .await?;
        }
        if !files.is_empty() && self.journal.permits(machine.name(), format!("write {}", describe(files))) {
            machine.session.run(Script::copy(reminders()).files(files.clone())).await?;
        }
        Ok(())
    }

    /// Does nothing for a host whose containerd has stopped. That one gets its images at its turn.
    pub(super) async fn load_images_ahead(&self, preparation: &mut Preparation<'_>) -> Result<()> {
        if !preparation.differences.has("stopped", "containerd") {
            self.load_images(preparation.machine, &preparation.differences).await?;
            preparation.has_images = true;
        }
        Ok(())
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
            files.extend(self.balancer_files(machine)?);
        }
        if let Some(own) = registries.iter().find(|registry| registry.address.ip() == machine.ip) {
            files.extend(own.files(&program("registry")?, &self.payload).await?);
        }
        files.extend(self.payload.files(platform)?);
        for extra in &host.files {
            files.push(File {
                path: extra.path.clone(),
                mode: extra.mode,
                content: FileContent::Bytes(extra.content.clone()),
            });
        }
        let last: BTreeMap<_, _> = files.iter().map(|file| (file.path.clone(), file.clone())).collect();
        let mut seen = BTreeSet::new();
        Ok(files.iter().filter(|file| seen.insert(&file.path)).map(|file| last[&file.path].clone()).collect())
    }

    async fn run_services(
        &self,
        machine: &Machine,
        units: &[&str],
        stale: &[&str],
        differences: &Differences,
    ) -> Result<()> {
        let mut requests = Vec::new();
        for &unit in units {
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

    async fn load_images(&self, machine: &Machine, differences: &Differences) -> Result<()> {
        let has_registry = self.machines.iter().any(|machine| machine.host.has(Role::Registry));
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
