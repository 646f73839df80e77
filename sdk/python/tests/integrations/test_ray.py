"""A pool on a cluster of two nodes, both on this machine."""

from pathlib import Path

import kubernetes_validate
import pytest
import ray
import yaml
from ray.cluster_utils import Cluster
from support import IS_FULL_SIZE, ROOT, git, servers, wait_until

from hardpan import UntrustedError, stages
from hardpan.ray import Pool


@pytest.fixture(scope="module")
def cluster(shared_project):
    # By default Ray takes half a minute to give a node up.
    quick = {"health_check_period_ms": 500, "health_check_failure_threshold": 4}
    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
    head = {"include_dashboard": False, "_system_config": quick, **node}
    head["temp_dir"] = str(shared_project.parents[1])
    cluster = Cluster(initialize_head=True, head_node_args=head)
    second = cluster.add_node(**node)
    ray.init(address=cluster.address, _node_ip_address="127.0.0.1")
    yield cluster, second
    ray.shutdown()
    cluster.shutdown()


def test_a_task_that_raises_has_its_patch_and_a_pool_that_cannot_start_says_why(cluster):
    def task(box, number):
        box.write_file("new", str(number))
        return 1 // number

    with Pool(".", workers=1, sandboxes=2) as pool:
        failed, passed = pool.map(task, [0, 1])
    assert "ZeroDivisionError" in failed.error and "+0" in failed.patch
    assert (passed.value, passed.error) == (1, None)

    with pytest.raises(ValueError, match="takes no `timeout`"):
        Pool(".", timeout=60)
    Path("hardpan.toml").write_text('[network]\nallow = ["localhost:9"]\n')
    with pytest.raises(UntrustedError):
        Pool(".", workers=1)
    Path("hardpan.toml").unlink()


def test_each_task_has_the_right_patch_although_a_node_is_killed(cluster):
    def prepare(box):
        box.exec(["sh", "-c", "echo prepared > notes.md; echo built > build"])

    def task(box, number):
        return box.exec(["sh", "-c", f"cat build; echo {number} >> notes.md"]).stdout

    nodes, second = cluster
    count = 1000 if IS_FULL_SIZE else 40
    outcomes = []
    with Pool(".", prepare=prepare, sandboxes=4) as pool:
        for outcome in pool.map_unordered(task, range(count)):
            outcomes.append(outcome)
            if len(outcomes) == count // 2:
                nodes.remove_node(second, allow_graceful=False)

    assert sorted(outcome.index for outcome in outcomes) == list(range(count))
    assert second.node_id in {outcome.node for outcome in outcomes}
    for outcome in outcomes:
        assert (outcome.value, outcome.error) == (b"built\n", None)
        assert outcome.patch.count("diff --git") == 1
        assert outcome.patch.endswith(f"@@ -1 +1,2 @@\n prepared\n+{outcome.index}\n")
        assert [receipt["kind"] for receipt in outcome.receipts] == ["run", "exec", "exec", "run"]
        assert f"echo {outcome.index} " in outcome.receipts[1]["asked"]["command"][2]

    wait_until(lambda: not servers())
    assert stages() == []
    assert git("status", "--porcelain") == ""


def test_the_manifests_pods_are_as_kubernetes_wants_them():
    spec = yaml.safe_load((ROOT / "sdk/kuberay/cluster.yaml").read_text())["spec"]
    for group in [spec["headGroupSpec"], *spec["workerGroupSpecs"]]:
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ray"}, **group["template"]}
        assert kubernetes_validate.validate(pod, "1.33", strict=True)
