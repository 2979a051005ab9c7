"""A running `heapwright explore`, and requests to it."""

import http.client
import json
from urllib.parse import urlencode, urlsplit

from tests.harness import product
from tests.harness.process import PATIENCE, Target


class Explorer(Target):
    def __init__(self, *arguments: object, patience: float = PATIENCE) -> None:
        super().__init__(*product.command("explore", *arguments))
        self.url = self.read_line(patience)
        self.port, self.prefix = urlsplit(self.url).port, urlsplit(self.url).path

    def __enter__(self) -> "Explorer":
        return self

    def request(self, path: str, method: str = "GET", **headers: str) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def ask(self, question: str, what: object = None, offset: int = 0) -> product.Json:
        query = urlencode({"offset": offset} | ({} if what is None else {"what": what}))
        answer: product.Json = json.loads(self.request(f"{self.prefix}{question}?{query}")[1])
        return answer
