"""The other side, by grpcio. `serve` prints its port and answers with the time left; `call PORT` prints the answer to a call of 50 s."""

import sys
from concurrent.futures import ThreadPoolExecutor

import grpc


def time_left(_request: bytes, context: grpc.ServicerContext) -> bytes:
    if "grpc-previous-rpc-attempts" not in dict(context.invocation_metadata()):
        context.set_trailing_metadata([("grpc-retry-pushback-ms", "300")])
        context.abort(grpc.StatusCode.UNAVAILABLE, "come back")
    return str(context.time_remaining()).encode()


if sys.argv[1] == "serve":
    server = grpc.server(ThreadPoolExecutor(1))
    handlers = {"Ask": grpc.unary_unary_rpc_method_handler(time_left)}
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("test.Echo", handlers)])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    sys.stdin.read()
else:
    channel = grpc.insecure_channel(f"127.0.0.1:{sys.argv[2]}", [("grpc.enable_http_proxy", 0)])
    print(channel.unary_unary("/test.Echo/Ask")(b"time left", timeout=50).decode())
