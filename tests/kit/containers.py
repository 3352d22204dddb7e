"""Building and running our images: with Docker where there is an engine, and otherwise with podman."""

import shutil
import subprocess
import uuid
from pathlib import Path

from tests.kit.real import ROOT

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


def run(*arguments, check=True):
    result = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, cwd=ROOT, check=False)
    assert not (check and result.returncode), result.stdout[-2000:] + result.stderr[-3000:]
    return result


def _can_overlay(folder):
    storage = "--root", folder / "probe", "--runroot", folder / "probe-run", "--storage-driver", "overlay"
    return shutil.which("podman") and not run("podman", *storage, "images", check=False).returncode


class Engine:
    """podman keeps its images in `folder`, and needs no registry: its base image is made from apt's sources."""

    def __init__(self, folder):
        self.docker = shutil.which("docker") and not run("docker", "info", check=False).returncode
        self._folder, self._base, self._containers = folder, [], []
        # vfs works anywhere, but copies every layer whole.
        driver = "overlay" if _can_overlay(folder) else "vfs"
        self._storage = ["--root", folder / "images", "--runroot", folder / "run", "--storage-driver", driver]
        podman = ["podman", *self._storage, "--runtime", "runc", "--cgroup-manager", "cgroupfs"]
        self._program = ["docker"] if self.docker else podman
        if not self.docker:
            self._make_base()

    def __call__(self, *arguments, **options):
        return run(*self._program, *arguments, **options)

    def _make_base(self):
        # The host's authorities are carried over, for networks whose proxy signs TLS anew.
        hooks = f"upload {CERTIFICATES} /usr/local/share/ca-certificates/host.crt", 'chroot "$1" update-ca-certificates'
        sources = [path for path in [Path("/etc/apt/sources.list.d/debian.sources")] if path.exists()]
        options = "--variant=minbase", "--include=ca-certificates", *(f"--customize-hook={hook}" for hook in hooks)
        run("mmdebstrap", *options, "bookworm", self._folder / "base.tar", *sources)
        self("import", self._folder / "base.tar", "localhost/base")
        self._base = ["--build-arg", "BASE=localhost/base"]

    def build(self, file, name):
        buildah = ["buildah", *self._storage, "bud", "--isolation", "chroot", "--format", "docker"]
        run(*(["docker", "build"] if self.docker else buildah), *self._base, "-f", file, "-t", name, ".")
        return name

    def start(self, image, *options, command=(), **environment):
        """Returns the container's name. It shares the host's network, so its servers must bind to loopback."""
        self._containers.append(name := f"emphysema-test-{uuid.uuid4().hex[:8]}")
        limits = ("--ulimit", "nofile=1024:1024", "--ulimit", "nproc=4096:4096", "--cap-drop", "all")
        variables = [f"--env={key}={value}" for key, value in environment.items()]
        self("run", "--detach", "--name", name, "--network", "host", *limits, *variables, *options, image, *command)
        return name

    def logs(self, name):
        found = self("logs", name)
        return found.stdout + found.stderr

    def close(self):
        for name in self._containers:
            self("rm", "--force", "--volumes", name, check=False)
        shutil.rmtree(self._folder, ignore_errors=True)
