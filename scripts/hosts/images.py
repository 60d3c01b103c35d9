"""Makes the images of a test cluster from local programs: images.py SYSTEM PROGRAMS ETCD_PROGRAMS ETCD_TAG OUT.tar

They have the names that kubeadm asks for. SYSTEM is a Debian tree, which gives busybox, iptables and the rest.
"""

import hashlib
import io
import json
import re
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

MEDIA = "application/vnd.oci.image."
XTABLES = "/usr/lib/x86_64-linux-gnu/xtables"

# The packaged CoreDNS is older than the `disable` lines that kubeadm configures its cache with.
COREDNS = "grep -v ' disable ' /etc/coredns/Corefile >/dev/shm/Corefile && exec coredns -conf /dev/shm/Corefile"
PAUSE = "trap exit TERM INT; sleep 2147483647 & wait"

# For each path, a file to copy, the content itself, or the target of a link.
Files = dict[str, Path | bytes | str]


@dataclass
class Image:
    name: str
    files: Files
    entrypoint: list[str] | None = None


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def libraries(system: Path, *programs: str) -> Files:
    paths = set(re.findall(r"(/\S+) \(0x", output("chroot", system, "ldd", *programs)))
    # A link in the tree may be absolute, so it is followed inside it.
    return {path: system / output("chroot", system, "realpath", path).strip().lstrip("/") for path in paths}


def shared_files(system: Path) -> Files:
    busybox = system / "usr/bin/busybox"
    applets: Files = {f"/bin/{name}": "busybox" for name in output(busybox, "--list").split()}
    return {**applets, "/bin/busybox": busybox, **libraries(system, "/bin/true")}


def iptables(system: Path) -> Files:
    programs = ["/usr/sbin/xtables-nft-multi", "/usr/sbin/conntrack"]
    extensions = [f"{XTABLES}/{path.name}" for path in (system / XTABLES.lstrip("/")).iterdir()]
    files: Files = {path: system / path.lstrip("/") for path in programs + extensions}
    for family in ("iptables", "ip6tables"):
        files.update({f"/usr/sbin/{family}{verb}": "xtables-nft-multi" for verb in ("", "-save", "-restore")})
    files["/etc/protocols"] = b"ip 0 IP\ntcp 6 TCP\nudp 17 UDP\nsctp 132 SCTP\n"
    return {**files, **libraries(system, *programs, f"{XTABLES}/libxt_statistic.so", f"{XTABLES}/libxt_hashlimit.so")}


def images(system: Path, programs: Path, etcd: Path, etcd_tag: str) -> list[Image]:
    def binaries(folder: Path, *names: str) -> Files:
        return {f"/usr/local/bin/{name}": folder / name for name in names}

    def packaged(name: str) -> Files:
        return {f"/usr/sbin/{name}": system / f"usr/sbin/{name}", **libraries(system, f"/usr/sbin/{name}")}

    version = output(programs / "kubeadm", "version", "--output=short").strip()
    wanted = output(programs / "kubeadm", "config", "images", "list", "--kubernetes-version", version).split()
    pause = next(name for name in wanted if "/pause:" in name)
    servers = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"]
    return [
        *(Image(f"registry.k8s.io/{name}:{version}", binaries(programs, name)) for name in servers),
        Image(f"registry.k8s.io/kube-proxy:{version}", binaries(programs, "kube-proxy") | iptables(system)),
        Image(f"registry.k8s.io/etcd:{etcd_tag}", binaries(etcd, "etcd", "etcdctl", "etcdutl")),
        Image("registry.k8s.io/coredns/coredns:v1.8.4", binaries(programs, "coredns"), ["sh", "-c", COREDNS]),
        Image(pause, {}, ["sh", "-c", PAUSE]),
        *(Image(f"registry.example/tools/{name}:2", packaged(name)) for name in ("haproxy", "keepalived")),
        Image("registry.example/tools/busybox:1", {"/etc/motd": b"busybox\n"}),
    ]


def add(archive: tarfile.TarFile, path: str, content: Path | bytes | str) -> None:
    entry = tarfile.TarInfo(path.lstrip("/"))
    entry.mode = 0o755
    if isinstance(content, str):
        entry.type, entry.linkname = tarfile.SYMTYPE, content
        archive.addfile(entry)
    else:
        data = content.read_bytes() if isinstance(content, Path) else content
        entry.size = len(data)
        archive.addfile(entry, io.BytesIO(data))


def add_blob(layout: tarfile.TarFile, media: str, data: bytes) -> dict[str, object]:
    digest = hashlib.sha256(data).hexdigest()
    add(layout, f"blobs/sha256/{digest}", data)
    return {"mediaType": MEDIA + media, "digest": f"sha256:{digest}", "size": len(data)}


def add_layer(layout: tarfile.TarFile, files: Files) -> dict[str, object]:
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as layer:
        for path in sorted(files):
            add(layer, path, files[path])
    return add_blob(layout, "layer.v1.tar", data.getvalue())


def add_image(layout: tarfile.TarFile, image: Image, shared: dict[str, object]) -> dict[str, object]:
    layers = [shared, add_layer(layout, image.files)] if image.files else [shared]
    settings = {
        "os": "linux",
        "architecture": "amd64",
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]},
        "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/bin"], "Entrypoint": image.entrypoint},
    }
    config = add_blob(layout, "config.v1+json", json.dumps(settings).encode())
    manifest = {"schemaVersion": 2, "mediaType": MEDIA + "manifest.v1+json", "config": config, "layers": layers}
    descriptor = add_blob(layout, "manifest.v1+json", json.dumps(manifest).encode())
    return {**descriptor, "annotations": {"io.containerd.image.name": image.name}}


def main(system: Path, programs: Path, etcd: Path, etcd_tag: str, out: Path) -> None:
    with tarfile.open(out, "w") as layout:
        shared = add_layer(layout, shared_files(system))
        manifests = [add_image(layout, image, shared) for image in images(system, programs, etcd, etcd_tag)]
        add(layout, "oci-layout", b'{"imageLayoutVersion":"1.0.0"}')
        add(layout, "index.json", json.dumps({"schemaVersion": 2, "manifests": manifests}).encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4], Path(sys.argv[5]))
