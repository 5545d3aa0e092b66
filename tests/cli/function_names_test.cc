#include "cli/symbols/function_names.h"

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "cli/symbols/module_names.h"
#include "cli/symbols/ownership.h"
#include "cli/symbols/rust_names.h"

// A function with three names, and an entry point as a JNI library has.
extern "C" {
int Java_Shop_sell(int price) { return price + 1; }
int __GI_sell(int) __attribute__((alias("Java_Shop_sell")));
}
int Sell(int) __attribute__((alias("Java_Shop_sell")));

namespace tidemark::cli {
namespace {

TEST(Demangle, SpellsSymbolsAsSourceDoes) {
  EXPECT_EQ(Demangle("_ZN4shop4SellEi.cold"), "shop::Sell(int)");
  EXPECT_EQ(Demangle("_Znwm@@GLIBCXX_3.4"), "operator new(unsigned long)");
  EXPECT_EQ(Demangle("parse.part.0"), "parse");
  EXPECT_EQ(Demangle("f"), "f");  // Not "float".
  EXPECT_EQ(Demangle("_Znonsense"), "_Znonsense");
}

TEST(Demangle, KnowsBothOfRustsSchemes) {
  EXPECT_EQ(Demangle("_ZN4shop13Cart$LT$T$GT$4fill17h0123456789abcdefE"), "shop::Cart<T>::fill");
  EXPECT_EQ(Demangle("_ZN4shop4sell17h0123456789abcdefE.llvm.42"), "shop::sell");
  EXPECT_EQ(Demangle("_RINvCs1234_4shop4sellhEB2_.llvm.42"), "shop::sell::<u8>");
  EXPECT_EQ(Demangle("_Reset.part.0"), "_Reset");
}

TEST(Shorten, KeepsOnlyTheQualifiedName) {
  const char* cases[][2] = {
      {"main", "main"},
      {"void std::vector<int, std::allocator<int> >::resize<long>(long)",
       "std::vector<>::resize<>"},
      {"unsigned long (anonymous namespace)::Sum<3>(void (*)(int))", "Sum<>"},
      {"Shop::Name[abi:cxx11]() const &", "Shop::Name"},
      {"std::__cxx11::basic_string<char>::~basic_string()", "std::basic_string<>::~basic_string"},
      {"Run(int)::{lambda(int, char)#1}::operator()(int, char) const",
       "Run::{lambda#1}::operator()"},
      {"Shop::Open() const::{unnamed type#1}::Close()", "Shop::Open::{unnamed type#1}::Close"},
      {"operator new[](unsigned long)", "operator new[]"},
      {"Log& operator<< <int>(Log&, int)", "operator<<<>"},
      {"Price::operator<(Price const&) const", "Price::operator<"},
      {"Price::operator unsigned long() const", "Price::operator unsigned long"},
      {"Box<&(Price::operator>(int))>::cooperator()", "Box<>::cooperator"},
      {"std::enable_if<((1)>(2)), void>::type Pick<int>()", "Pick<>"},
      {"Unclosed<int(", "Unclosed<>"},
  };
  for (const auto& [name, shortened] : cases) EXPECT_EQ(Shorten(name), shortened);
}

TEST(Shorten, NamesEveryOperator) {
  for (const std::string symbol :
       {"+",  "-",  "*",   "/",   "%",  "^",  "&",    "|",         "~",         "!",       "=",
        "<",  ">",  ",",   "+=",  "-=", "*=", "/=",   "%=",        "^=",        "&=",      "|=",
        "<<", ">>", "<<=", ">>=", "==", "!=", "<=",   ">=",        "<=>",       "&&",      "||",
        "++", "--", "->",  "->*", "()", "[]", " new", " delete[]", " co_await", "\"\" _km"}) {
    const std::string name = "std::operator" + symbol;
    const std::string arguments = symbol.ends_with('<') ? " <char, A<int> >" : "<char, A<int> >";
    EXPECT_EQ(Shorten(name + "[abi:cxx11](A<int> const&)"), name);
    EXPECT_EQ(Shorten(("A<int> " + name).append(arguments).append("(A<int>&&)")), name + "<>");
  }
  const char* cases[][2] = {
      {"operator<<int>", "operator<<>"},
      {"Box<&operator+>::Get()", "Box<>::Get"},
      {"Price::operator newton() const", "Price::operator newton"},
      {"Price::operator A<void (int)> const&() const", "Price::operator A<> const&"},
      {"Price::operator void (*)(int)() const", "Price::operator void (*)(int)"},
      {"Price::operator bool() const::{lambda()#1}::operator()() const",
       "Price::operator bool::{lambda#1}::operator()"},
  };
  for (const auto& [name, shortened] : cases) EXPECT_EQ(Shorten(name), shortened);
}

TEST(ShortenRust, KeepsTypesAndTraits) {
  const char* cases[][2] = {
      {"shop::Cart<T,A>::fill", "shop::Cart<>::fill"},
      {"<shop::Cart<u8>>::fill::<fn() -> u8>::{closure#0}", "shop::Cart<>::fill::{closure#0}"},
      {"<shop::Cart<u8> as From<[u8; 2]>>::from", "<shop::Cart<> as From<>>::from"},
      {"<fn() -> u8 as shop::Sell>::sell", "<fn() -> u8 as shop::Sell>::sell"},
      {"<<shop::Cart>::fill::{closure#0} as FnOnce<()>>::call_once",
       "<shop::Cart::fill::{closure#0} as FnOnce<>>::call_once"},
      {"alloc::slice::<impl [T]>::to_vec", "alloc::slice::<impl [T]>::to_vec"},
      {"<[u8]>::to_vec", "<[u8]>::to_vec"},
      {"unclosed<u8", "unclosed<>"},
  };
  for (const auto& [name, shortened] : cases) EXPECT_EQ(ShortenRust(name), shortened);
}

TEST(IsRustStandardSymbol, GoesByWhereTheFunctionIsWritten) {
  // <shop::Cart as core::Clone>::clone, from an impl in core, an impl in shop, and as a default.
  EXPECT_TRUE(IsRustStandardSymbol("_RNvXs_Cs1_4coreNtCs2_4shop4CartNtCs1_4core5Clone5clone"));
  EXPECT_FALSE(IsRustStandardSymbol("_RNvXs_Cs2_4shopNtCs2_4shop4CartNtCs1_4core5Clone5clone"));
  EXPECT_TRUE(IsRustStandardSymbol("_RNvYNtCs2_4shop4CartNtCs1_4core5Clone5clone"));
  EXPECT_TRUE(IsRustStandardSymbol("_RNvCs1_7___rustc12___rust_alloc"));
  EXPECT_TRUE(IsRustStandardSymbol("_ZN9hashbrown3raw6resize17h0123456789abcdefE"));
  EXPECT_FALSE(IsRustStandardSymbol("_ZN4core4SellEv"));  // A namespace of C++.
}

TEST(ModuleNames, GivesEveryNameOfAFrame) {
  unsetenv("DEBUGINFOD_URLS");
  Dl_info program;
  ASSERT_NE(dladdr(reinterpret_cast<void*>(&Java_Shop_sell), &program), 0);
  const uintptr_t address =
      reinterpret_cast<uintptr_t>(&Java_Shop_sell) - reinterpret_cast<uintptr_t>(program.dli_fbase);
  ModuleNames names("/proc/self/exe");
  EXPECT_THAT(
      names.FramesAt(address).back().symbols,
      testing::UnorderedElementsAre("Java_Shop_sell", "__GI_sell", "_Z4Selli", "Sell(int)"));
  EXPECT_TRUE(names.is_extension());
}

struct Call {
  const char* module;
  const char* function;
  bool in_extension = false;
};

size_t OwnFrameOf(const std::vector<Call>& calls) {
  std::vector<Frame> frames(calls.size());
  Stack stack;
  for (const Call& call : calls) {
    Frame& frame = frames[stack.size()];
    frame.module = call.module;
    frame.function = call.function;
    frame.ownership = OwnershipOf(frame, call.in_extension);
    stack.push_back(&frame);
  }
  return FindOwnFrame(stack);
}

TEST(FindOwnFrame, PrefersAnExtensionToItsInterpreter) {
  const Call jvm = {"/opt/jdk/lib/server/libjvm.so", "jni_GetStringUTFChars"}, jit = {"", ""};
  EXPECT_EQ(OwnFrameOf({jvm, {"/usr/lib/jni/libshop.so", "Sell", true}, jit}), 1u);
  EXPECT_EQ(OwnFrameOf({{"/usr/lib/libz.so.1", "deflateInit_"}, jit}), 0u);
  const Call python = {"/usr/bin/python3.11", "PyList_New", true};
  EXPECT_EQ(OwnFrameOf({python, {"/usr/lib/python3/shop.so", "", true}, python}), 1u);
}

TEST(FindOwnFrame, PrefersANamedCallerInTheSameModule) {
  const Call address = {"/bin/shop", ""}, start = {"/bin/shop", "_start"};
  const Call elsewhere = {"/opt/libcart.so", "Fill"};
  EXPECT_EQ(OwnFrameOf({address, {"/bin/shop", "xmalloc"}, elsewhere, {"/bin/shop", "Sell"}}), 3u);
  EXPECT_EQ(OwnFrameOf({address, elsewhere, start}), 0u);
}

}  // namespace
}  // namespace tidemark::cli
