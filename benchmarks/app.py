from typing import Any

from django.apps import AppConfig


class BenchmarksConfig(AppConfig):
    name = "benchmarks"

    def ready(self) -> None:
        from benchmarks import work
        from workflows import handler

        handler("prepare")(lambda ctx: work.prepare(ctx.input["number"]))
        handler("enrich")(lambda ctx: work.enrich(ctx.results["prepare"]))
        handler("extract")(lambda ctx: work.extract(ctx.results["prepare"]))
        handler("publish")(lambda ctx: work.publish(ctx.results["enrich"], ctx.results["extract"]))
        handler("count")(lambda ctx: work.count(*(ctx.results[name] for name in ctx.config["of"])))
        handler("call")(lambda ctx: work.call(_last(ctx)))
        handler("large")(lambda ctx: "x" * 900_000)
        handler("next")(lambda ctx: ctx.input["n"] + 1)

        @handler("call_async")
        async def call_async(ctx: Any) -> int:
            return await work.call_async(_last(ctx))


def _last(ctx: Any) -> Any:
    return ctx.results[ctx.config["of"]] if ctx.config else ctx.input.get("number", 0)
