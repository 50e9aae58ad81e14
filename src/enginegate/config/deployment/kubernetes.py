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
# What Helm charts usually add to a container's arguments and variables.
_EXTRAS = ("extraArgs", "extraEnv", "extraEnvs", "extraEnvVars")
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
    resources = [r for each in documents for r in mappings(inside(each.data, "items") or each.data)]
    maps = {
        str(inside(each, "metadata", "name")): texts(each.get("data"))
        for each in resources
        if each.get("kind") == "ConfigMap"
    }
    runtimes, in_use = _kserve_runtimes(resources)
    for document in documents:
        for place, container, outer in _containers(document.data, (), {}):
            if any(container is each for each in in_use):
                continue
            volumes, runtime = outer.get("volumes"), runtimes.get(str(container.get("runtime")))
            container = _joined(runtime, container) if runtime else container
            container = _joined(container, _extras(outer, document, place))
            names = (inside(document.data, "metadata", "name"), container.get("name"))
            own = replace(
                around,
                name="/".join(str(each) for each in names if each),
                files=around.files.mounting(dict(_mounts(container, volumes, maps))),
            )
            yield from of_container(container, document.below(*place), maps, own)


def _kserve_runtimes(resources: Sequence[Any]) -> tuple[dict[str, dict[str, Any]], list[Any]]:
    """Return each runtime's container by name, and those to which a service adds arguments."""
    runtimes = {
        str(inside(each, "metadata", "name")): container
        for each in resources
        if str(each.get("kind")).endswith("ServingRuntime")
        for container in mappings(inside(each, "spec", "containers"))[:1]
    }
    models = (inside(each, "spec", "predictor", "model") for each in resources)
    named = (str(inside(each, "runtime")) for each in models if inside(each, "args"))
    return runtimes, [runtimes[name] for name in named if name in runtimes]


def _containers(
    node: Any, place: Place, outer: Mapping[str, Any]
) -> Iterator[tuple[Place, dict[str, Any], Mapping[str, Any]]]:
    """Yield each container, with the volumes and the extras that are in or above it."""
    if isinstance(node, dict):
        outer = {**outer, **{key: node[key] for key in ("volumes", *_EXTRAS) if node.get(key)}}
        if node.get("command") or node.get("args"):
            yield place, node, outer
            return
    children = node.items() if isinstance(node, dict) else enumerate(as_list(node))
    found = [
        each
        for key, child in children
        if isinstance(child, dict | list) and not _OTHER_COMMANDS.fullmatch(str(key))
        for each in _containers(child, (*place, key), outer)
    ]
    yield from found or [(place, node, outer)] * bool(inside(node, "extraArgs"))


def _extras(outer: Mapping[str, Any], document: Document, place: Place) -> dict[str, Any]:
    if not isinstance(args := outer.get("extraArgs", []), list):
        cure = "Pipe in `helm template`, with --from -."
        raise document.error(place, f"only its chart knows what these extraArgs mean. {cure}")
    return {"args": args, "env": [e for key in _EXTRAS[1:] for e in _variables(outer.get(key))]}


def _variables(listed: Any) -> Any:
    if isinstance(listed, dict):
        return [{"name": name, "value": value} for name, value in listed.items()]
    return as_list(listed)


def _joined(container: dict[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    args = [*as_list(container.get("args")), *as_list(more.get("args"))]
    env = [*_variables(container.get("env")), *_variables(more.get("env"))]
    return {**container, **more, "args": args, "env": env}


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
    listed = _variables(container.get("env"))
    if mappings(listed) != listed:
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
