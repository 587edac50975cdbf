"""Start an installed command's service, and check it against the command's file of predictions.

Usage: python ask_service.py COMMAND MODEL PREDICTIONS.csv
"""

import csv
import http.client
import json
import re
import subprocess
import sys

command, model, predictions = sys.argv[1:]
with open(predictions, encoding="utf-8-sig", newline="") as file:
    rows = list(csv.DictReader(file))
accuracy = sum(row["predicted"] == row["truth"] for row in rows) / len(rows)
assert accuracy > 0.7, accuracy
rows = rows[:100]


def ask(connection, route, body=None):
    headers = {"Content-Type": "application/json"}
    connection.request("POST" if body else "GET", route, body and json.dumps(body), headers)
    response = connection.getresponse()
    assert response.status == 200, response.read()
    return json.load(response)


arguments = [command, "serve", model, "--port", "0"]
with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
    try:
        log = ""
        while not (found := re.search(r"running on http://(\S+)", log)):
            line = server.stderr.readline()
            assert line, log
            log += line
        connection = http.client.HTTPConnection(found[1], timeout=60)
        assert ask(connection, "/health") == {"status": "ok"}
        batch = {"texts": [row["text"] for row in rows]}
        for route in "/predict", "/explain":
            labels = [answer["label"] for answer in ask(connection, route, batch)]
            assert labels == [row["predicted"] for row in rows], route
    finally:
        server.terminate()
print(f"predict is {accuracy:.1%} right, and the service agrees with it")
