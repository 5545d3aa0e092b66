"""Parses, copies, prints and compiles random programs. Its C stacks are deep, and rarely repeat.

usage: PYTHONMALLOC=malloc python3 compiler.py SCALE
"""

import ast
import collections
import copy
import pickle
import random
import sys
import zlib

FORMS = ["({} + {})", "f({}, key={})", "[{}, {}]", "{{{}: {}}}", "({} if {} else x)",
         "(lambda y: {})({})", "[{} for z in f({})]", "g({})[{}]", "(not {} and {})"]


def expression(generator: random.Random, depth: int) -> str:
    if depth == 0 or generator.random() < 0.1:
        return generator.choice([f"name{generator.randrange(500)}", f"x.a{depth}", "f(1.5, 'a')"])
    parts = [expression(generator, depth - 1), expression(generator, depth // 3)]
    generator.shuffle(parts)
    return generator.choice(FORMS).format(*parts)


def main(scale: int) -> None:
    generator = random.Random(1)
    recent: collections.deque[ast.AST] = collections.deque(maxlen=4 * scale)
    checksum = 0
    for _ in range(4 * scale):
        tree = ast.parse(expression(generator, 12), mode="eval")
        recent.append(pickle.loads(pickle.dumps(copy.deepcopy(tree))))
        code = compile(tree, "program", "eval")
        checksum = zlib.crc32(ast.unparse(recent[-1]).encode() + code.co_code, checksum)
    print("checksum", checksum)


if __name__ == "__main__":
    main(int(sys.argv[1]))
