"""The Compose files and Kubernetes manifests, against their schemas and against each other."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

DOCKER = Path(__file__).parents[2] / "docker"
KUBERNETES = DOCKER / "kubernetes"
COMPOSE_FILES = ["compose.yaml", "compose.cluster.yaml"]
# The oldest that docs/docker.md names, and the newest that the validator knows.
KUBERNETES_VERSIONS = ["1.30", "1.37"]


def read(path):
    return yaml.safe_load(path.read_text())


def check_compose(path):
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec", path]
    return subprocess.run(command, capture_output=True, text=True)


def upstreams(path):
    return re.findall(r"^server (\S+):8000 ", path.read_text(), re.MULTILINE)


@pytest.fixture
def resources():
    names = [name for name in read(KUBERNETES / "kustomization.yaml")["resources"] if name.endswith(".yaml")]
    found = [each for name in names for each in yaml.safe_load_all((KUBERNETES / name).read_text())]
    return {(each["kind"], each["metadata"]["name"]): each for each in found}


@pytest.mark.parametrize("name", COMPOSE_FILES)
def test_a_compose_file_meets_the_specification(name):
    checked = check_compose(DOCKER / name)
    assert checked.returncode == 0, checked.stdout + checked.stderr


@pytest.mark.parametrize("name", COMPOSE_FILES)
def test_a_misspelt_compose_key_is_caught(name, tmp_path):
    broken = tmp_path / name
    broken.write_text((DOCKER / name).read_text().replace("read_only:", "readonly:"))
    checked = check_compose(broken)
    assert checked.returncode == 1
    assert "'readonly'" in checked.stdout


@pytest.mark.parametrize("name", COMPOSE_FILES)
def test_compose_publishes_one_port_and_on_loopback(name):
    [port] = [port for each in read(DOCKER / name)["services"].values() for port in each.get("ports", [])]
    assert port.startswith("${NATGRAD_PUBLISH:-127.0.0.1:")


def test_the_files_that_compose_mounts_exist():
    mounts = read(DOCKER / "compose.cluster.yaml")["services"]["nginx"]["volumes"]
    assert [(DOCKER / mount.split(":")[0]).is_file() for mount in mounts] == [True, True]


def test_nginx_lists_every_replica_of_the_compose_cluster():
    services = read(DOCKER / "compose.cluster.yaml")["services"]
    replicas = [name for name, service in services.items() if "build" in service]
    assert upstreams(DOCKER / "nginx/compose-replicas.conf") == replicas


@pytest.mark.parametrize("version", KUBERNETES_VERSIONS)
def test_the_manifests_meet_the_kubernetes_schemas(resources, version):
    used = {kubernetes_validate.validate(each, version, strict=True) for each in resources.values()}
    assert used == {version}


@pytest.mark.parametrize(("key", "value"), [("readinesProbe", {}), ("ports", [{"containerPort": "http"}])])
def test_a_misspelt_or_mistyped_kubernetes_field_is_caught(resources, key, value):
    broken = resources["StatefulSet", "natgrad"]
    broken["spec"]["template"]["spec"]["containers"][0][key] = value
    with pytest.raises(kubernetes_validate.ValidationError, match=key):
        kubernetes_validate.validate(broken, KUBERNETES_VERSIONS[-1], strict=True)


def test_nginx_reaches_every_pod_of_the_stateful_set(resources):
    pods = [f"natgrad-{index}" for index in range(resources["StatefulSet", "natgrad"]["spec"]["replicas"])]
    services = [resources["Service", name] for name in upstreams(KUBERNETES / "natgrad-replicas.conf")]
    assert [each["spec"]["selector"]["statefulset.kubernetes.io/pod-name"] for each in services] == pods


@pytest.mark.skipif(not shutil.which("kubectl"), reason="needs kubectl")
def test_the_kustomization_gives_nginx_its_two_files():
    output = subprocess.check_output(["kubectl", "kustomize", KUBERNETES], text=True)
    built = {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(output)}
    for each in built.values():
        kubernetes_validate.validate(each, KUBERNETES_VERSIONS[-1], strict=True)
    volumes = built["Deployment", "natgrad-nginx"]["spec"]["template"]["spec"]["volumes"]
    mounted = [built["ConfigMap", each["configMap"]["name"]] for each in volumes if "configMap" in each]
    files = [DOCKER / "nginx/natgrad.conf", KUBERNETES / "natgrad-replicas.conf"]
    assert [each["data"] for each in mounted] == [{path.name: path.read_text()} for path in files]
