load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_test")
load("//tests/support:python_test.bzl", "python_test")

exports_files([
    "format_1.json",
    "format_2.json",
])

cc_binary(
    name = "libtidemark.so",
    testonly = True,
    srcs = ["stack_printer.c"],
    linkshared = True,
)

cc_binary(
    name = "sample",
    testonly = True,
    srcs = ["sample.cc"],
    linkopts = ["-Wl,--build-id"],
)

cc_binary(
    name = "deny",
    testonly = True,
    srcs = ["deny.c"],
    deps = ["//tests/support:filters"],
)

cc_test(
    name = "function_names_test",
    size = "small",
    srcs = ["function_names_test.cc"],
    copts = ["-O0"],
    deps = [
        "//cli:core",
        "//third_party:googletest",
    ],
)

[python_test(
    name = test[:-len(".py")],
    data = [
        "format_1.json",
        "format_2.json",
        "sample.cc",
        "support.py",
        ":deny",
        ":libtidemark.so",
        ":sample",
        "//:tidemark",
        "//cli:tidemark.1",
        "//cli:tidemark.bash",
    ],
) for test in glob(["*_test.py"])]
