"""Checks the requests in a file of samples against each vendor's own types.

An oracle that takes anything proves nothing, so each must also refuse a spoilt copy.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import botocore.exceptions
import botocore.session
import botocore.validate
import ollama
from anthropic import transform_schema
from anthropic.types.message_create_params import MessageCreateParams
from google.genai import types as gemini
from openai.types.chat.completion_create_params import CompletionCreateParams
from openai.types.responses.response_create_params import ResponseCreateParams
from pydantic import TypeAdapter

Json = dict[str, Any]

TO_STRICT = """
const { toStrictJsonSchema } = require("openai/lib/transform");
const schemas = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(schemas.map((schema) => toStrictJsonSchema(schema))));
"""
KEPT_BY_OLLAMA = {
    "type",
    "description",
    "enum",
    "anyOf",
    "items",
    "properties",
    "required",
}


def require(holds: bool, message: str) -> None:
    if not holds:
        raise ValueError(message)


def exhaust(value: object) -> None:
    """Pydantic validates an `Iterable` only as it is iterated."""
    if isinstance(value, dict):
        exhaust(value.values())
    elif isinstance(value, Iterable) and not isinstance(value, str | bytes):
        for item in value:
            exhaust(item)


def fits(params: Any, request: Json) -> None:
    adapter: TypeAdapter[object] = TypeAdapter(params)
    exhaust(adapter.validate_python(request, extra="forbid"))


def subschemas(schema: Json) -> Iterator[Json]:
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", [])]
    for one in [*inner, *([schema["items"]] if "items" in schema else [])]:
        yield from subschemas(one)


def openai_strict(functions: list[Json]) -> None:
    schemas = [one["parameters"] for one in functions if one.get("strict")]
    command, given = ["node", "-e", TO_STRICT], json.dumps(schemas)
    done = subprocess.run(
        command, input=given, capture_output=True, text=True, check=False
    )
    require(done.returncode == 0, done.stderr)
    text = done.stdout
    require(
        json.loads(text) == schemas,
        f"OpenAI's converter changes a strict schema: {text}",
    )


def claude_strict(schema: Json) -> None:
    """The SDK moves what strict mode refuses into descriptions, so it must find nothing to move.

    It also moves `default` and `pattern`, which the API is documented to take.
    """
    plain = json.loads(json.dumps(schema))
    for one in subschemas(plain):
        one.pop("default", None)
        one.pop("pattern", None)
    require(transform_schema(plain) == plain, f"Anthropic's converter changes {plain}")


def check_chat(request: Json) -> None:
    fits(CompletionCreateParams, request)
    openai_strict([tool["function"] for tool in request.get("tools", [])])


def check_responses(request: Json) -> None:
    fits(ResponseCreateParams, request)
    openai_strict(request.get("tools", []))


def check_anthropic(request: Json) -> None:
    fits(MessageCreateParams, request)
    for tool in request.get("tools", []):
        if tool.get("strict"):
            claude_strict(tool["input_schema"])


def check_gemini(request: Json) -> None:
    for content in [*request["contents"], request["systemInstruction"]]:
        gemini.Content.model_validate_json(json.dumps(content))
    for tool in request.get("tools", []):
        gemini.Tool.model_validate(tool)
    gemini.GenerationConfig.model_validate(request["generationConfig"])
    gemini.ToolConfig.model_validate(request.get("toolConfig", {}))


def check_ollama(request: Json) -> None:
    ollama.Options.model_validate(request["options"])
    for message in request["messages"]:
        images = [ollama.Image(value=image) for image in message.get("images", [])]
        ollama.Message.model_validate({**message, "images": images})
    for tool in request.get("tools", []):
        ollama.Tool.model_validate(tool)
        # The SDK's types are loose, and the server drops other keywords without a word.
        for schema in subschemas(tool["function"]["parameters"]):
            require(
                schema.keys() <= KEPT_BY_OLLAMA, f"Ollama would drop part of {schema}"
            )


def check_bedrock(request: Json) -> None:
    service = botocore.session.Session().get_service_model("bedrock-runtime")
    shape = service.operation_model("Converse").input_shape
    assert shape is not None
    botocore.validate.validate_parameters({**request, "modelId": "m"}, shape)
    for tool in request["toolConfig"]["tools"]:
        if tool["toolSpec"].get("strict"):
            claude_strict(tool["toolSpec"]["inputSchema"]["json"])


# Each oracle, with keys of a definition and of a result that it must miss when they are misspelt.
ORACLES: dict[str, tuple[Callable[[Json], None], list[str]]] = {
    "Chat": (check_chat, ["parameters", "tool_call_id", "image_url", "required"]),
    "Responses": (check_responses, ["parameters", "output", "image_url", "required"]),
    "Anthropic": (check_anthropic, ["input_schema", "tool_use_id", "media_type"]),
    "Gemini": (check_gemini, ["parametersJsonSchema", "response", "mimeType"]),
    "Ollama": (check_ollama, ["required", "role", "arguments"]),
    "Bedrock": (check_bedrock, ["json", "toolUseId", "bytes"]),
}


def refuses(check: Callable[[Json], None], request: Json) -> bool:
    try:
        check(request)
    except (ValueError, botocore.exceptions.BotoCoreError):
        return True
    return False


def main() -> None:
    samples = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    require(samples.keys() == ORACLES.keys(), "a provider has no oracle or no sample")
    for name, (check, keys) in ORACLES.items():
        for request in samples[name].values():
            check(request)
        for key in keys:
            spoilt = json.dumps(samples[name]["strict"]).replace(
                f'"{key}":', f'"{key}_":'
            )
            require(
                refuses(check, json.loads(spoilt)), f"{name} takes a misspelt `{key}`"
            )
        count = len(samples[name])
        print(f"{name}: {count} requests accepted, {len(keys)} spoilt copies refused")


if __name__ == "__main__":
    main()
