import json
import subprocess
import sys

import pytest

ROWS = 1_000_000
READ = """
import sys
from holdwater.inputs import open_replies
with open_replies(sys.argv[1]) as source:
    print(sum(len(batch) - batch["question"].null_count for batch in source.batches()))
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@pytest.mark.acceptance
def test_a_million_rows_of_a_batch_and_its_requests_fit_in_a_gigabyte(tmp_path):
    def template(**row):
        return json.dumps({"custom_id": "request-%d", **row}) + "\n"

    asked = template(body={"messages": [{"role": "user", "content": "How many apples are left? " * 8}]})
    choices = [{"message": {"content": "Three and four make seven. " * 20}, "finish_reason": "stop"}]
    answered = template(response={"status_code": 200, "body": {"choices": choices}})
    with (tmp_path / "requests.jsonl").open("w") as requests, (tmp_path / "output.jsonl").open("w") as output:
        requests.writelines(asked % number for number in range(ROWS))
        output.writelines(answered % (number * 7919 % ROWS) for number in range(ROWS))
    printed = subprocess.run([sys.executable, "-c", READ, tmp_path], capture_output=True, text=True, check=True).stdout
    joined, kilobytes = map(int, printed.split())
    print(f"peak memory: {kilobytes >> 10} MB")
    assert joined == ROWS
    assert kilobytes < 1 << 20
