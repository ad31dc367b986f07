"""The R package: `R CMD check` with its own tests, and what needs processes to be killed."""

import signal
import subprocess

import pytest

from tests.support.api import Api, new_name
from tests.support.cutting import CuttingProxy
from tests.support.needs import ROOT, program, reference_json
from tests.support.service import Service, clean_environment, free_port, wait_until


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    command = [program("R"), "CMD", "INSTALL", f"--library={folder}", ROOT / "clients" / "r"]
    subprocess.run(command, check=True, capture_output=True)
    return folder


@pytest.fixture
def start(library, service, tmp_path):
    processes = []

    def started(*arguments, url=service.url, **variables):
        settings = {"R_LIBS": str(library), "GAINKEEPER_URL": url, **variables}
        processes.append(
            subprocess.Popen(
                [program("Rscript"), *arguments],
                cwd=tmp_path,
                env=clean_environment() | settings,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
        )
        return processes[-1]

    yield started
    for process in processes:
        process.kill()
        process.wait()


def finish(process, status=0):
    output, errors = process.communicate(timeout=300)
    assert process.returncode == status, errors
    return output, errors


def test_the_package_passes_r_cmd_check(service, tmp_path):
    # R would ask CRAN about cycles among the dependencies.
    (contrib := tmp_path / "src" / "contrib").mkdir(parents=True)
    (contrib / "PACKAGES").touch()
    (tmp_path / "profile").write_text(f'options(repos = c(CRAN = "{tmp_path.as_uri()}"))\n')
    settings = {"GAINKEEPER_TEST_URL": service.url, "R_PROFILE_USER": str(tmp_path / "profile")}

    def r_cmd(*arguments):
        command, environment = [program("R"), "CMD", *arguments], clean_environment() | settings
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    assert r_cmd("build", ROOT / "clients" / "r").returncode == 0
    done = r_cmd("check", "--no-manual", *tmp_path.glob("*.tar.gz"))
    assert "Status: OK" in done.stdout + done.stderr, done.stdout + done.stderr
    assert "All ok" in (tmp_path / "gainkeeper.Rcheck" / "tests" / "tinytest.Rout").read_text()


def test_a_fit_that_is_killed_or_loses_responses_ends_with_identical_results(start, service, api):
    example, unbroken, broken = ROOT / "examples" / "theophylline.R", new_name(), new_name()
    expected, errors = finish(start(example, unbroken))
    estimates = dict(line.split() for line in expected.splitlines())
    saemix = reference_json("peers/saemix_theophylline.json")["cases"][0]["mean"]
    for name in ("ka", "V", "CL", "sigma"):
        assert float(estimates[name]) == pytest.approx(saemix[name], rel=0.03)
    assert errors == ""

    def iterations():
        return api.send("GET", f"/v1/runs/{broken}").json().get("iterations", 0)

    with CuttingProxy(service.port) as proxy:
        url = f"http://127.0.0.1:{proxy.port}"
        for moment in (2, 105, 305):  # One in each phase.
            process = start(example, broken, url=url)
            proxy.drop_answer(b'"sequence":1}')
            wait_until(lambda moment=moment: iterations() >= moment)
            process.kill()
            finish(process, -signal.SIGKILL)
        output, errors = finish(start(example, broken, url=url))
    assert errors.startswith("Resuming after iteration 3")
    assert output == expected
    assert api.snapshot(f"/v1/runs/{broken}") == api.snapshot(f"/v1/runs/{unbroken}")


REPEATS_A_FAILED_REPORT = """
library(gainkeeper)
config <- list(
  operators = list(w = list(value = 1)),
  statistics = list(s = list(gain = list(kind = "power", exponent = 1)))
)
service <- gk_service(retry_for = 0)
run <- gk_open("fit", config, service = service)
gk_record(run, "w", 0, TRUE)
invisible(file.create("opened"))
while (!file.exists("stopped")) Sys.sleep(0.02)
tryCatch(gk_report(run, list(s = 1)), gainkeeper_unavailable = function(e) cat("unavailable "))
invisible(file.create("failed"))
service$retry_for <- 60
gk_report(run, list(s = 1))
cat(gk_value(gk_report(run, list(s = 5)), "s"))
"""


def test_a_report_that_is_repeated_after_an_outage_counts_once(start, tmp_path):
    with Service(tmp_path / "service", tokens="r-4be1") as service, Api(service.url) as api:
        (tmp_path / "script.R").write_text(REPEATS_A_FAILED_REPORT)
        process = start("script.R", url=service.url, GAINKEEPER_TOKEN="r-4be1")
        wait_until((tmp_path / "opened").exists)
        service.kill()
        (tmp_path / "stopped").touch()
        wait_until((tmp_path / "failed").exists)
        service.start()
        assert finish(process)[0] == "unavailable 3"
        api.http.headers["Authorization"] = "Bearer r-4be1"
        assert api.ok("GET", "/v1/runs/fit")["steps"] == 1


def test_a_missing_service_is_named_at_once(start):
    url = f"http://127.0.0.1:{free_port()}"
    process = start("-e", "gainkeeper::gk_check(data.frame(a = 1), 1)", url=url)
    assert f"The service at {url} is unavailable" in finish(process, status=1)[1]
