load(":version.bzl", "VERSION")

package(default_visibility = [
    "//:__pkg__",
    "//tests:__subpackages__",
])

exports_files([
    "control",
    "deb.sh",
    "layout.sh",
    "seccomp.json",
    "tidemark.3",
])

# What layout.sh installs.
filegroup(
    name = "parts",
    srcs = [
        "TidemarkConfig.cmake",
        "TidemarkConfigVersion.cmake",
        "seccomp.json",
        "tidemark.3",
        "tidemark.pc",
        "tidemark-gc.pc",
        "//:LICENSE",
        "//:libtidemark.so",
        "//:libtidemark-gc.so",
        "//:tidemark",
        "//cli:tidemark.1",
        "//cli:tidemark.bash",
        "//include:tidemark.h",
        "//include:tidemark.hpp",
    ],
)

# ./dev install unpacks this. No file in it names the prefix.
genrule(
    name = "prefix",
    srcs = [":parts"],
    outs = ["prefix.tar"],
    cmd = """
        tree=$$(mktemp -d)
        trap 'rm -r "$$tree"' EXIT
        $(location layout.sh) "$$tree" lib %s $(SRCS)
        # No directories, so that those which the prefix has already keep their modes.
        find "$$tree" ! -type d -printf '%%P\\n' | sort | tar -cf $@ -C "$$tree" -T -
    """ % VERSION,
    tools = ["layout.sh"],
)
