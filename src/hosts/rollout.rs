//! Changes the hosts that are in service a few at a time, so that bad settings cannot take the cluster down.
//!
//! A host is marked before it is changed, and the mark is removed once it is healthy. The next run starts with the
//! marked hosts, so that running the same settings again does not break one more host each time.

use super::health::Probe;
use super::prepare::Preparation;
use super::records::UNCHECKED;
use super::registry::Registry;
use super::script::{File, Script};
use super::spec::{HookPoint, Role};
use super::{AT_ONCE, Build, Machine, all, each};
use crate::error::{Error, Result};

/// A batch of workers is one in this many.
const BATCHES: usize = 10;

impl Build {
    /// `hosts` are all that are in service, whether or not anything is to be done to them.
    pub(super) async fn roll_out(&self, hosts: Vec<Preparation<'_>>, registries: &[Registry]) -> Result<()> {
        let (due, quiet): (Vec<_>, Vec<_>) = hosts.iter().partition(|host| host.is_disturbing() || host.is_unchecked());
        all(quiet.iter().map(|host| self.carry_out(host)).collect()).await?;
        let (vital, mut workers): (Vec<_>, Vec<_>) = due.into_iter().partition(|host| host.machine.is_vital());
        workers.sort_by_key(|host| !(host.is_unchecked() || host.has_stopped_service()));
        if self.journal.is_dry_run {
            for host in vital.into_iter().chain(workers) {
                self.change(host, registries).await?;
            }
            return Ok(());
        }
        if !vital.is_empty() {
            let others = quiet.into_iter().filter(|host| host.machine.is_vital());
            self.roll_vital(vital, others.collect(), registries).await.map_err(stopped)?;
        }
        for batch in workers.chunks(batch_size(self.with_role(Role::Worker).count())) {
            all(batch.iter().map(|host| self.change_and_check(host, registries)).collect()).await.map_err(stopped)?;
        }
        Ok(())
    }

    /// Changes control planes and etcd hosts one at a time. A healthy one is touched only while all the others are
    /// healthy too.
    async fn roll_vital(
        &self,
        due: Vec<&Preparation<'_>>,
        others: Vec<&Preparation<'_>>,
        registries: &[Registry],
    ) -> Result<()> {
        let looks = due.iter().map(|host| async { Probe::new(self, host.machine).is_healthy().await });
        let health = each(looks.collect()).await;
        let select =
            |wanted: bool| due.iter().zip(&health).filter(move |(_, is)| **is == wanted).map(|(host, _)| *host);
        let (mut ailing, mut healthy): (Vec<_>, Vec<_>) = (select(false).collect(), select(true).collect());
        // The API servers need etcd.
        for hosts in [&mut ailing, &mut healthy] {
            hosts.sort_by_key(|host| (!host.is_unchecked(), host.machine.host.has(Role::ControlPlane)));
        }

        // The change may be their cure, and with no quorum none of them can be healthy before several have had it.
        for host in &ailing {
            self.change(host, registries).await?;
            Probe::new(self, host.machine).await_services(host.may_restart_something()).await?;
        }
        for host in &ailing {
            self.check_off(host).await?;
        }
        if !healthy.is_empty() {
            for host in others {
                Probe::new(self, host.machine).await_health(false).await?;
            }
        }
        for host in healthy {
            self.change_and_check(host, registries).await?;
        }
        Ok(())
    }

    async fn change_and_check(&self, host: &Preparation<'_>, registries: &[Registry]) -> Result<()> {
        self.change(host, registries).await?;
        self.check_off(host).await
    }

    pub(super) async fn change(&self, host: &Preparation<'_>, registries: &[Registry]) -> Result<()> {
        let machine = host.machine;
        if !host.is_disturbing() {
            let _ = self.journal.permits(machine.name(), "check its health after an earlier change");
        } else if !self.journal.is_dry_run {
            machine.session.run(Script::copy([File::public(UNCHECKED, "")])).await?;
        }
        match machine.has_hook_to_run(HookPoint::BeforePrepare) {
            // What the host lacks has to be read again after the hook.
            true => self.prepare_host(machine, registries).await,
            false => self.carry_out(host).await,
        }
    }

    pub(super) async fn check_off(&self, host: &Preparation<'_>) -> Result<()> {
        Probe::new(self, host.machine).await_health(host.may_restart_something()).await?;
        let script = Script::new("noting that the host is healthy", r#"rm -f "$1""#).arguments([UNCHECKED]);
        host.machine.session.run(script).await.map(drop)
    }
}

impl Machine {
    pub(super) fn is_vital(&self) -> bool {
        self.host.has(Role::ControlPlane) || self.host.has(Role::Etcd)
    }
}

fn batch_size(workers: usize) -> usize {
    workers.div_ceil(BATCHES).clamp(1, AT_ONCE)
}

fn stopped(error: Error) -> Error {
    error.with_hint("the remaining hosts are unchanged; correct the settings or repair the host, and run again")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_batch_is_a_tenth_of_the_workers_and_at_most_ten() {
        assert_eq!([0, 1, 10, 11, 100, 5000].map(super::batch_size), [1, 1, 1, 2, 10, 10]);
    }
}
