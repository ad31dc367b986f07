"""`python -m benchmarks.fuzz` runs the same check with many more requests."""

from tests.support.fuzzing import fuzz
from tests.support.service import Service


def test_generated_requests_get_no_500_and_no_answer_outside_the_document(tmp_path):
    with Service(tmp_path) as service:
        ended = fuzz(service, "--phases=examples,fuzzing", "--max-examples=5", capture_output=True)
    assert ended.returncode == 0, ended.stdout
