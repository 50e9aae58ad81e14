"""The containers of any Kubernetes resource, or of Helm values that are laid out like one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from enginegate.config.deployment import commands
from enginegate.config.deployment.serving import Launch, Surroundings
from enginegate.parsing.config_model import as_list, as_text
from enginegate.parsing.document import Document

Place = tuple[str | int, ...]
ConfigMaps = Mapping[str, Mapping[str, str]]
# These hold commands too, and none starts a server.
_OTHER_COMMANDS = re.compile(r".*Probe|lifecycle|status|managedFields")
_REFERENCE = re.compile(r"\$\$|\$\(([A-Za-z_][\w.-]*)\)")
_LEFT_OVER = re.compile(r"\$\([A-Za-z_]\w*\)|\$\{[A-Za-z_][^}]*\}|\$[A-Z_][A-Z0-9_]+")


def mappings(listed: Any) -> list[dict[str, Any]]:
    return [each for each in as_list(listed) if isinstance(each, dict)]


def inside(node: Any, *keys: str) -> Any:
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node


def texts(mapping: Any) -> dict[str, str]:
    items = mapping.items() if isinstance(mapping, dict) else ()
    return {str(name): str(as_text(value)) for name, value in items}


def launches(documents: Sequence[Document], around: Surroundings) -> Iterator[Launch]:
    resources = (r for each in documents for r in mappings(inside(each.data, "items") or each.data))
    maps = {
        str(inside(each, "metadata", "name")): texts(each.get("data"))
        for each in resources
        if each.get("kind") == "ConfigMap"
    }
    for document in documents:
        for place, container, volumes in _containers(document.data, (), []):
            names = (inside(document.data, "metadata", "name"), container.get("name"))
            own = replace(
                around,
                name="/".join(str(each) for each in names if each),
                files=around.files.mounting(dict(_mounts(container, volumes, maps))),
            )
            yield from of_container(container, document.below(*place), maps, own)


def _containers(
    node: Any, place: Place, volumes: Any
) -> Iterator[tuple[Place, dict[str, Any], Any]]:
    if isinstance(node, dict):
        volumes = node.get("volumes", volumes)
        if node.get("command") or node.get("args"):
            yield place, node, volumes
            return
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            if not _OTHER_COMMANDS.fullmatch(str(key)):
                yield from _containers(child, (*place, key), volumes)


def _mounts(container: dict[str, Any], volumes: Any, maps: ConfigMaps) -> Iterator[tuple[str, str]]:
    sources = {str(each.get("name")): each.get("configMap") for each in mappings(volumes)}
    for mount in mappings(container.get("volumeMounts")):
        source = sources.get(str(mount.get("name")))
        data = maps.get(str(inside(source, "name")), {})
        paths = {str(e.get("key")): e.get("path") for e in mappings(inside(source, "items"))}
        for key, text in data.items():
            if "subPath" not in mount:
                yield f"{mount.get('mountPath')}/{paths.get(key, key)}", text
            elif mount["subPath"] == paths.get(key, key):
                yield str(mount.get("mountPath")), text


def _expand(value: object, env: Mapping[str, str]) -> str:
    return _REFERENCE.sub(lambda m: env.get(m[1], m[0]) if m[1] else "$", str(as_text(value)))


def _with_environment(
    container: dict[str, Any], document: Document, maps: ConfigMaps, around: Surroundings
) -> Surroundings:
    env = dict(around.env)
    for each in mappings(container.get("envFrom")):
        name = str(inside(each, "configMapRef", "name"))
        if name in maps:
            env |= {f"{each.get('prefix', '')}{key}": text for key, text in maps[name].items()}
        elif "configMapRef" in each:
            around = around.noting(f"Its variables in the ConfigMap {name} are not in the file.")
        else:
            secret = inside(each, "secretRef", "name")
            around = around.noting(f"Its variables in the Secret {secret} were not read.")
    listed = container.get("env") or []
    if isinstance(listed, dict):
        listed = [{"name": name, "value": value} for name, value in listed.items()]
    if not isinstance(listed, list) or mappings(listed) != listed:
        raise document.error(["env"], "env must be a list of variables, each with a `name`.")
    for number, each in enumerate(listed):
        name, key = str(each.get("name")), inside(each, "valueFrom", "configMapKeyRef")
        mapped = maps.get(str(inside(key, "name")), {}).get(str(inside(key, "key")))
        if "valueFrom" not in each:
            env[name] = "" if each.get("value") is None else _expand(each["value"], env)
        elif mapped is None:
            where = document.locate(["env", number])
            env[name] = around.unknowns.word(f"$({name})", where, at_run_time=True)
        else:
            env[name] = mapped
    return replace(around, env=env)


def _image(container: dict[str, Any]) -> str | None:
    image = container.get("image")
    named = image if isinstance(image, dict) else container
    if "repository" in named:
        return f"{named['repository']}:{as_text(named.get('tag', 'latest'))}"
    return image if isinstance(image, str) else None


def of_container(
    container: dict[str, Any], document: Document, maps: ConfigMaps, around: Surroundings
) -> Iterator[Launch]:
    around = _with_environment(container, document, maps, around)
    command, args = (
        [_expand(word, around.env) for word in as_list(container.get(key))]
        for key in ("command", "args")
    )
    where = document.locate(["args" if args else "command"])
    around = replace(
        around, where=where, image=_image(container), flag_style="list", variable_style="kubernetes"
    )
    for launch in commands.in_container(command, args, around):
        # With no shell, what Kubernetes did not expand would reach the server as it is.
        words = [
            _LEFT_OVER.sub(lambda found: around.unknowns.word(found[0], where), word)
            for word in launch.args
        ]
        yield replace(launch, args=words) if launch.around.depth == around.depth else launch
