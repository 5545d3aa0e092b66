"""How code that ends up in libtidemark.so is compiled."""

load("@rules_cc//cc:defs.bzl", "cc_library")

LIBRARY_COPTS = [
    # A workspace that depends on this one does not read its .bazelrc.
    "-std=c++20",
    # The library links to libc alone.
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-threadsafe-statics",
    "-fvisibility=hidden",
    # Other TLS models may call malloc.
    "-ftls-model=initial-exec",
    # Blocks change type as they are freed and reused.
    "-fno-strict-aliasing",
    # The library defines functions that the fortified headers would redefine.
    "-U_FORTIFY_SOURCE",
    "-fno-stack-protector",
    "-fomit-frame-pointer",
    "-fno-plt",
] + select({
    # Every x86-64 processor since 2008 accepts both.
    "//third_party:x86_64": ["-mpopcnt", "-mprfchw"],
    "//conditions:default": [],
})

_LINKOPTS = [
    "-Wl,--version-script=$(location //shim:exports.lds)",
    "-Wl,-z,nodelete,-z,defs,-z,now,--as-needed,--build-id",
]

LIBRARY_LINKOPTS = _LINKOPTS + ["-Wl,-soname,libtidemark.so.0"]

# With libgc's name, so that the loader takes it for that library, and leaves the real one out.
LIBGC_LINKOPTS = _LINKOPTS + ["-Wl,-soname,libgc.so.1"]

SANITIZERS = [
    "-fsanitize=thread,undefined",
    "-fno-sanitize-recover=all",
]

# The flags of the two builds for tests.
TEST_BUILDS = {
    "checked": ["-O2", "-g1"],
    "sanitized": ["-O0", "-g1"] + SANITIZERS,
}

def tidemark_layer(name, deps = [], headers = [], copts = [], **attributes):
    """Builds the package's C++ files, with those in its folders, as one layer of the library.

    It also makes NAME_checked and NAME_sanitized, which have assertions. Each is compiled as one
    file, which is several times quicker, so names in anonymous namespaces must differ in a layer.

    Args:
      name: the last part of the package's path.
      deps: the layers that it uses.
      headers: other libraries, which are the same in every build.
      copts: more flags for the compiler.
      **attributes: for cc_library.
    """
    sources = native.glob(["**/*.cc"])
    own_headers = native.glob(["**/*.h"])
    cc_library(
        name = name,
        srcs = sources,
        hdrs = own_headers,
        copts = LIBRARY_COPTS + copts,
        deps = deps + headers,
        **attributes
    )
    native.genrule(
        name = name + "_joined",
        srcs = sources,
        outs = [name + "_joined.cc"],
        cmd = "printf '#include \"%s\"\\n' $(SRCS) >$@",
        tags = ["manual"],
    )
    for build, flags in TEST_BUILDS.items():
        cc_library(
            name = name + "_" + build,
            testonly = True,
            srcs = [name + "_joined.cc"],
            hdrs = own_headers,
            textual_hdrs = sources,
            copts = LIBRARY_COPTS + copts + flags + ["-Wno-subobject-linkage"],
            defines = ["TIDEMARK_CHECKED"],
            linkstatic = True,
            tags = ["manual"],
            deps = ["%s:%s_%s" % (layer, layer.split("/")[-1], build) for layer in deps] + headers,
            **attributes
        )
