"""A server that is vulnerable on purpose. Its argument is a JSON object that gives
each tool's command line, with {} in the place of the value."""

import json
import subprocess
import sys

lines = json.loads(sys.argv[1])


def call(name, arguments):
    value = arguments["value"]
    value = value.replace('"', '\\"') if name == "escaped" else value.strip()
    try:
        text = subprocess.check_output(lines[name].replace("{}", value), shell=True, text=True)
        return {"content": [{"type": "text", "text": text}]}
    except (OSError, subprocess.CalledProcessError) as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        params = message.get("params", {})
        result = call(params["name"], params["arguments"]) if message["method"] == "tools/call" else {}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
