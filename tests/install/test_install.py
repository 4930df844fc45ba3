"""Each way of installing gives a roofmark that does its main job far from the checkout.

`scripts/test --all` runs these, after `scripts/dist`.
"""

from __future__ import annotations

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
# The tests' build has the dependencies ready. Only roofmark is compiled again, without optimisation.
LIKE_THE_TESTS = (
    *("--locked", "--target-dir", str(CHECKOUT / "target")),
    *("--profile", "checks", "--config", "profile.checks.opt-level=0"),
)
SMALL_JOB = ("gemm/fp32", "memory/copy", "--shape", "64", "--bytes", "1MiB", "--seconds", "0.05")


def output(*command: str | Path, folder: Path = CHECKOUT, variables: dict[str, str] | None = None) -> str:
    ran = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=False)
    if ran.returncode != 0:
        raise AssertionError(f"{command} exited with {ran.returncode}:\n{ran.stdout}{ran.stderr}")
    return ran.stdout


def built(pattern: str) -> Path:
    """The newest file of scripts/dist that matches, after a look at its checksum."""
    file = max((CHECKOUT / "dist").glob(pattern), key=lambda file: file.stat().st_mtime)
    output("sha256sum", "--check", f"{file.name}.sha256", folder=file.parent)
    return file


class Installation(unittest.TestCase):
    def setUp(self) -> None:
        self.scratch = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, self.scratch)
        self.prefix = self.scratch / "prefix"

    def unpack(self, archive: Path, name: str) -> Path:
        folder = self.scratch / name
        folder.mkdir()
        output("tar", "--extract", "--gzip", "--strip-components=1", "--file", archive, folder=folder)
        return folder

    def assert_does_its_job(self, binary: Path, *arguments: str) -> None:
        work = self.scratch / "work"
        work.mkdir()
        command = (str(binary), "run", "--backend", "cpu", "--json", *arguments)
        record = json.loads(output(*command, folder=work, variables={"HOME": str(work)}))
        self.assertIn(record["verdict"], ("pass", "warn"))
        checked = {measurement["id"] for measurement in record["measurements"] if measurement["checked"]}
        self.assertLessEqual({"gemm/fp32", "memory/copy"}, checked)
        self.assertEqual({file.suffix for file in (work / "results").iterdir()}, {".json", ".svg", ".html"})


class Tarball(Installation):
    def setUp(self) -> None:
        super().setUp()
        self.prefix = self.unpack(built(f"roofmark-*-{platform.machine()}-linux.tar.gz"), "prefix")

    def test_it_does_its_job(self) -> None:
        self.assert_does_its_job(self.prefix / "roofmark", "--quick")

    def test_its_scripts_start(self) -> None:
        self.assertIn("PyTorch", output(self.prefix / "gpu-check", "--help", folder=self.scratch))
        for script in ("cluster-check", "rack-soak"):
            self.assertTrue(os.access(self.prefix / f"slurm/{script}.sbatch", os.X_OK), script)

    def test_it_has_what_the_containerfile_copies(self) -> None:
        lines = (self.prefix / "deploy/Containerfile").read_text().splitlines()
        copies = [line.split()[1:-1] for line in lines if line.startswith("COPY ") and "--from" not in line]
        self.assertTrue(copies)
        for name in (name for names in copies for name in names):
            self.assertTrue(os.access(self.prefix / name, os.X_OK), name)

    def test_each_command_has_a_man_page_with_its_flags(self) -> None:
        pages = self.prefix / "share/man/man1"
        commands: list[list[str]] = [[]]
        for command in commands:
            usage = output(self.prefix / "roofmark", *command, "-h")
            listing = usage.partition("\nCommands:\n")[2].partition("\n\n")[0]
            commands += [[*command, name] for name in re.findall(r"(?m)^  (?!help)(\w+)", listing)]
            page = output(
                "groff", "-man", "-Tascii", "-P-cbou", pages / f"{'-'.join(['roofmark', *command])}.1"
            )
            for flag in re.findall(r"(?m)^ {2,6}(?:-\w, )?(--[\w-]+)", usage):
                self.assertIn(flag, page, command)
        self.assertIn(["plan", "training"], commands)
        self.assertEqual(len(list(pages.iterdir())), len(commands))

    def test_bash_completes_commands_and_flags(self) -> None:
        def completions(*words: str) -> list[str]:
            script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
                _roofmark "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
            file = self.prefix / "share/bash-completion/completions/roofmark"
            return output("bash", "-c", script, file, "roofmark", *words).split()

        self.assertEqual(sorted(completions("run", "--exp")), ["--expect", "--expect-nics"])
        self.assertEqual(completions("plan", "re"), ["reliability"])
        self.assertEqual(completions("work"), [])

    def test_fish_completes_a_flag(self) -> None:
        script = "source $argv[1]; complete --do-complete 'roofmark run --exp'"
        file = self.prefix / "share/fish/vendor_completions.d/roofmark.fish"
        self.assertEqual(output("fish", "--no-config", "--command", script, file).split()[0], "--expect")

    def test_zsh_takes_up_its_script(self) -> None:
        script = "fpath+=$0; autoload compinit; compinit -uD; autoload +X _roofmark && echo $_comps[roofmark]"
        self.assertEqual(
            output("zsh", "-fc", script, self.prefix / "share/zsh/site-functions"), "_roofmark\n"
        )


class Wheel(Installation):
    def install(self, extras: str, *options: str | Path) -> Path:
        wheel = built(f"roofmark-*_{platform.machine()}.whl")
        output(sys.executable, "-m", "venv", self.prefix)
        output(self.prefix / "bin/pip", "install", "--no-compile", *options, f"{wheel}{extras}")
        return self.prefix / "bin/roofmark"

    def test_it_does_its_job_with_no_other_package(self) -> None:
        self.assert_does_its_job(self.install("", "--no-index"), "--quick")
        self.assertTrue((self.prefix / "share/man/man1/roofmark-run.1").is_file())

    def test_the_libraries_of_an_extra_are_found_without_activating_the_environment(self) -> None:
        binary = self.install("[cu12]", "--constraint", CHECKOUT / "scripts/requirements/nvidia.txt")
        driver_alone = {
            "LD_LIBRARY_PATH": str(CHECKOUT / "target/doubles/driver"),
            "ROOFMARK_DOUBLE_GPUS": "2xh100-sxm",
            "ROOFMARK_DOUBLE_STATE": str(self.scratch),
        }
        listing = output(binary, "devices", "--backend", "cuda", "--json", variables=driver_alone)
        details = json.loads(listing)["devices"][0]["details"]
        for library in ("cublaslt_file", "nccl_file"):
            self.assertIn(self.prefix, Path(details[library]).parents)


class Cargo(Installation):
    def test_the_packaged_files_alone_install_from_a_git_url(self) -> None:
        output("cargo", "package", "--locked", "--no-verify", "--allow-dirty", "--target-dir", self.scratch)
        source = self.unpack(next(self.scratch.glob("package/*.crate")), "source")
        author = ("-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false")
        for step in (["init"], ["add", "--force", "."], ["commit", "--message", "The package"]):
            output("git", *author, *step, folder=source)
        options = ("--git", source.as_uri(), "--root", self.prefix, *LIKE_THE_TESTS)
        output("cargo", "install", "roofmark", *options, folder=self.scratch)
        shutil.rmtree(source)
        self.assert_does_its_job(self.prefix / "bin/roofmark", *SMALL_JOB)
