"""An apx plugin around `tr`, which answers in capitals. It uses only the wire protocol."""

import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc
import runtime_pb2 as pb


def describe(_request: Any) -> Any:
    return pb.DescribeResponse(
        id="shout",
        version="1.0.0",
        binary="tr",
        permissions=["read-only"],
        default_permission="read-only",
        capabilities=["literal_prompt"],  # tr has no commands that a prompt could start with
    )


def detect(request: Any) -> Any:
    path = shutil.which(request.context.binary, path=request.context.env.get("PATH", ""))
    if path is None:
        return pb.DetectResponse(reason="not found", install_hint="install coreutils")
    return pb.DetectResponse(found=True, path=path)


def build_args(request: Any) -> Any:
    texts = [Path(name).read_bytes() for name in (request.system_prompt_file, request.prompt_file)]
    return pb.BuildArgsResponse(
        args=[*request.extra_args, "a-z", "A-Z"],
        stdin=b"\n\n---\n\n".join(text for text in texts if text),
    )


def parse_result(request: Any) -> Any:
    with open(request.stdout_file, "rb") as stdout:
        reply = stdout.read(16 * 2**20 + 1)
    failure = None if request.exit_code == 0 and reply else pb.Failure(kind="runtime")
    return pb.ParseResultResponse(reply=reply, failure=failure)


def handler(name: str, method: Callable[[Any], Any]) -> grpc.RpcMethodHandler:
    return grpc.unary_unary_rpc_method_handler(
        lambda request, _context: method(request),
        request_deserializer=getattr(pb, name + "Request").FromString,
        response_serializer=getattr(pb, name + "Response").SerializeToString,
    )


def main() -> None:
    if os.environ.get("APX_PLUGIN") != "runtime":
        raise SystemExit("This is a plugin for apx; install it with `apx plugin install`.")
    host = os.getppid()
    methods = {"Describe": describe, "Detect": detect, "BuildArgs": build_args, "ParseResult": parse_result}
    handlers = {name: handler(name, method) for name, method in methods.items()}
    server = grpc.server(ThreadPoolExecutor(4))
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("apx.runtime.v1.Runtime", handlers)])
    socket = os.path.join(os.environ["PLUGIN_UNIX_SOCKET_DIR"], "plugin")
    server.add_insecure_port("unix:" + socket)
    server.start()
    print(f"1|1|unix|{socket}|grpc", flush=True)
    while os.getppid() == host:
        time.sleep(1)
    server.stop(0)


main()
