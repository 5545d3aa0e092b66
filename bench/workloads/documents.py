"""Round-trips documents through JSON, indexes their words and evicts the oldest.

usage: PYTHONMALLOC=malloc python3 documents.py SCALE
"""

import collections
import json
import sys
import zlib
from typing import Any, Iterator

Document = dict[str, Any]


def random_numbers() -> Iterator[int]:
    seed = 1
    while True:
        seed = seed * 48271 % 2147483647
        yield seed


def make_document(number: int, numbers: Iterator[int]) -> Document:
    words = [f"word{next(numbers) % 20000}" for _ in range(4 + next(numbers) % 30)]
    return {
        "id": number,
        "text": " ".join(words),
        "author": {"name": words[0].title(), "karma": next(numbers)},
        "comments": [{"by": word, "votes": [number, len(word)]} for word in words[::4]],
    }


def main(scale: int) -> None:
    numbers = random_numbers()
    recent: collections.deque[Document] = collections.deque()
    index: dict[str, set[int]] = collections.defaultdict(set)
    checksum = 0
    for number in range(70 * scale):
        encoded = json.dumps(make_document(number, numbers))
        document = json.loads(encoded)
        recent.append(document)
        for word in document["text"].split():
            index[word].add(number)
        if len(recent) > 40 * scale:
            oldest = recent.popleft()
            for word in oldest["text"].split():
                index[word].discard(oldest["id"])
        checksum = zlib.crc32(encoded.encode(), checksum)
    ranking = sorted((len(postings), word) for word, postings in index.items())
    print("checksum", zlib.crc32(repr(ranking).encode(), checksum))


if __name__ == "__main__":
    main(int(sys.argv[1]))
