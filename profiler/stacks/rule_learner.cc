#include "profiler/stacks/rule_learner.h"

#include <dlfcn.h>
#include <libunwind.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/arch.h"
#include "host/proc/loader.h"

#define TIDEMARK_QUOTE(name) #name
#define TIDEMARK_NAME_OF(macro) TIDEMARK_QUOTE(macro)

namespace tidemark {

namespace {

using Place = FrameRule::Place;

// Each imaginary value is the centre of its own zone of 2^48 values, far above any real address.
// After libunwind has added an offset, the top 16 bits still identify the original value.
constexpr int kZoneShift = 48;
constexpr unw_word_t kFirstZone = 0x100, kStackZone = 0x100, kFrameZone = 0x101, kOtherZone = 0x102,
                     kFirstLoadZone = 0x103;

unw_word_t CentreOf(unw_word_t zone) {
  return zone << kZoneShift | unw_word_t{1} << (kZoneShift - 1);
}
unw_word_t ZoneOf(unw_word_t value) { return value >> kZoneShift; }

// libunwind's structures have grown without a change of soname, so those that we pass to it are
// followed by zeroed padding.
template <typename Structure>
struct Padded {
  Structure value;
  std::array<unw_word_t, 16> spare;
};

// Mirrors unw_dyn_info_t. Some versions have an extra word before the four that describe the table,
// so their position in `words` is found at run time by FindBaseWord.
struct TableInfo {
  std::array<void*, 2> links{};
  unw_word_t start = 0, end = 0, global_pointer = 0;
  int32_t format = UNW_INFO_FORMAT_REMOTE_TABLE;
  std::array<unw_word_t, 16> words{};
};

struct TableSearch {
  int (*call)(unw_addr_space_t, unw_word_t, TableInfo*, unw_proc_info_t*, int, void*);
  size_t base_word;  // Index in TableInfo::words of the base; length and address follow.
};

struct ImaginaryFrame {
  // The address that `value` was loaded from, or else zero.
  unw_word_t SourceOf(unw_word_t value) const {
    const unw_word_t load = ZoneOf(value) - kFirstLoadZone;
    return load < load_count && value == CentreOf(ZoneOf(value)) ? loads[load] : 0;
  }

  Place PlaceOf(unw_word_t value, unw_word_t caller_stack_pointer) const {
    const unw_word_t source = SourceOf(value), at = source != 0 ? source : value;
    const unw_word_t zone = ZoneOf(at);
    const Place::Base base = zone == kStackZone                       ? Place::kStackPointer
                             : zone == kFrameZone                     ? Place::kFramePointer
                             : CentreOf(zone) == caller_stack_pointer ? Place::kCallerStackPointer
                                                                      : Place::kUnknown;
    if (base == Place::kUnknown) return {};
    return {base, source != 0, static_cast<int32_t>(at - CentreOf(zone))};
  }

  TableSearch search;
  unw_word_t address;
  bool has_unwind_table_entry = false;
  bool is_guessing = false;  // With no entry, libunwind searches the code, and may run off its end.
  unw_word_t refused_address = 0;
  std::array<unw_word_t, 64> loads{};
  size_t load_count = 0;
};

int SearchTable(unw_addr_space_t space, unw_word_t address, unw_proc_info_t* info, int wants_rules,
                ImaginaryFrame& frame) {
  // The header of .eh_frame_hdr as every linker writes it: version 1, a 4-byte pointer, a 4-byte
  // count, and a sorted table of 4-byte offsets.
  struct Header {
    std::array<uint8_t, 4> encodings;
    int32_t frames;
    uint32_t count;
  };
  constexpr std::array<uint8_t, 4> kUsualEncodings = {1, 0x1b, 0x03, 0x3b};

  dl_find_object object;
  if (address != frame.address || !FindObject(address, object)) return -UNW_ENOINFO;
  const auto* header = static_cast<const Header*>(object.dlfo_eh_frame);
  if (header == nullptr || header->encodings != kUsualEncodings) return -UNW_ENOINFO;
  TableInfo table{.start = AddressOf(object.dlfo_map_start), .end = AddressOf(object.dlfo_map_end)};
  unw_word_t* words = &table.words[frame.search.base_word];
  words[0] = AddressOf(header);
  words[1] = header->count * 2 * sizeof(int32_t) / sizeof(unw_word_t);
  words[2] = AddressOf(header + 1);
  return frame.search.call(space, address, &table, info, wants_rules, &frame);
}

int FindProcedure(unw_addr_space_t space, unw_word_t address, unw_proc_info_t* info,
                  int wants_rules, void* argument) {
  auto& frame = *static_cast<ImaginaryFrame*>(argument);
  const int result = SearchTable(space, address, info, wants_rules, frame);
  if (result >= 0) frame.has_unwind_table_entry = true;
  frame.is_guessing = !frame.has_unwind_table_entry;
  return result;
}

int AccessMemory(unw_addr_space_t, unw_word_t address, unw_word_t* value, int write,
                 void* argument) {
  auto& frame = *static_cast<ImaginaryFrame*>(argument);
  if (write != 0 || frame.is_guessing || address < os::PageBytes()) {
    frame.refused_address = address;
    return -UNW_EINVAL;
  }
  if (ZoneOf(address) == 0) {
    std::memcpy(value, At(address), sizeof(*value));
    return 0;
  }
  const size_t load =
      std::find(frame.loads.begin(), frame.loads.begin() + frame.load_count, address) -
      frame.loads.begin();
  if (ZoneOf(address) < kFirstZone || load == frame.loads.size()) return -UNW_EINVAL;
  if (load == frame.load_count) frame.loads[frame.load_count++] = address;
  *value = CentreOf(kFirstLoadZone + load);
  return 0;
}

int AccessRegister(unw_addr_space_t, unw_regnum_t number, unw_word_t* value, int write,
                   void* argument) {
  if (write != 0) return -UNW_EREADONLYREG;
  *value = number == arch::kDwarfProgramCounter ? static_cast<ImaginaryFrame*>(argument)->address
           : number == arch::kDwarfStackPointer ? CentreOf(kStackZone)
           : number == arch::kDwarfFramePointer ? CentreOf(kFrameZone)
                                                : CentreOf(kOtherZone);
  return 0;
}

// Finds which layout of TableInfo this libunwind has. It searches a fake table whose address reads
// as 64 in one layout and 2048 in the other, and sees which libunwind tries to read. Returns the
// `base_word`, or zero if it read neither.
size_t FindBaseWord(unw_addr_space_t space, TableSearch search) {
  constexpr unw_word_t kIfShort = 64, kIfLong = 2048;
  ImaginaryFrame frame{search, 1};
  TableInfo table{.end = 2, .words = {0, 0, 1, kIfShort, kIfLong}};
  Padded<unw_proc_info_t> info{};
  search.call(space, frame.address, &table, &info.value, 0, &frame);
  return frame.refused_address >= kIfLong ? 2 : frame.refused_address >= kIfShort ? 1 : 0;
}

template <typename Function>
bool Find(void* library, const char* name, Function& function) {
  return (function = reinterpret_cast<Function>(dlsym(library, name))) != nullptr;
}

}  // namespace

struct RuleLearner::State {
  decltype(&unw_create_addr_space) create_space;
  decltype(&unw_set_caching_policy) set_caching;
  decltype(&unw_init_remote) begin;
  decltype(&unw_step) step;
  decltype(&unw_get_reg) get_register;
  TableSearch search;
  unw_addr_space_t space;
  std::array<unw_word_t, 4096> cursor;  // The largest size that unw_cursor_t has had.
  // libunwind takes several KiB of stack, which a fiber of the host's may not have.
  alignas(16) std::array<std::byte, 128 * kKiB> stack;
};

RuleLearner* RuleLearner::Load(MetadataArena& metadata) {
  void* library = dlopen("libunwind-" TIDEMARK_NAME_OF(UNW_TARGET) ".so.8", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    dlerror();  // The host's next call must not find our error.
    return nullptr;
  }
  auto* learner = metadata.New<RuleLearner>();
  auto* state = metadata.NewArray<State>(1);
  if (learner == nullptr || state == nullptr) return nullptr;
  learner->state_ = state;
  const bool complete =
      Find(library, TIDEMARK_NAME_OF(unw_create_addr_space), state->create_space) &&
      Find(library, TIDEMARK_NAME_OF(unw_set_caching_policy), state->set_caching) &&
      Find(library, TIDEMARK_NAME_OF(unw_init_remote), state->begin) &&
      Find(library, TIDEMARK_NAME_OF(unw_step), state->step) &&
      Find(library, TIDEMARK_NAME_OF(unw_get_reg), state->get_register) &&
      Find(library, TIDEMARK_NAME_OF(UNW_OBJ(dwarf_search_unwind_table)), state->search.call);
  if (!complete) return nullptr;
  code_ = ModuleAround(reinterpret_cast<uintptr_t>(state->step));
  return learner;
}

bool RuleLearner::Start() {
  in_libunwind_ = true;
  const bool started = Prepare();
  in_libunwind_ = false;
  return started;
}

bool RuleLearner::Prepare() {
  // A static, and so a root: if this object comes through a malloc of the host's, it would
  // otherwise look leaked.
  static constinit unw_addr_space_t space = nullptr;
  if (space == nullptr) {
    Padded<unw_accessors_t> padded{};
    unw_accessors_t& accessors = padded.value;
    accessors.find_proc_info = FindProcedure;
    accessors.put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {};
    accessors.get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) {
      return -int{UNW_ENOINFO};
    };
    accessors.get_proc_name = [](unw_addr_space_t, unw_word_t, char*, size_t, unw_word_t*, void*) {
      return -int{UNW_ENOINFO};
    };
    accessors.access_mem = AccessMemory;
    accessors.access_reg = AccessRegister;
    creates_space_ = true;
    space = state_->create_space(&accessors, 0);
    creates_space_ = false;
    if (space == nullptr) return false;
    state_->set_caching(space, UNW_CACHE_NONE);
  }
  state_->space = space;
  state_->search.base_word = FindBaseWord(space, state_->search);
  return state_->search.base_word != 0;
}

FrameRule RuleLearner::Learn(uintptr_t address) {
  if (const auto* saved = arch::SignalFrameWithoutRules(address + 1)) {
    return {{Place::kStackPointer, true, saved->stack_pointer},
            {Place::kStackPointer, true, saved->program_counter},
            {Place::kStackPointer, true, saved->frame_pointer}};
  }
  if (is_locked_for_good_) return {};
  FrameRule rule;
  auto step = [&] { rule = Step(address); };
  const os::SignalsBlocked blocked(os::kAllSignals);
  in_libunwind_ = true;
  arch::CallOnStack(
      &step, [](void* call) { (*static_cast<decltype(step)*>(call))(); },
      AddressOf(state_->stack.end()));
  in_libunwind_ = false;
  return rule;
}

FrameRule RuleLearner::Step(uintptr_t address) {
  ImaginaryFrame frame{state_->search, address};
  auto* cursor = reinterpret_cast<unw_cursor_t*>(state_->cursor.data());
  unw_word_t stack_pointer = 0, return_address = 0, frame_pointer = 0;
  // Without a table entry libunwind guesses, and a wrong guess could read anywhere.
  const int stepped = state_->begin(cursor, state_->space, &frame) < 0 ? -1 : state_->step(cursor);
  if (stepped < 0 || !frame.has_unwind_table_entry) return {};
  if (stepped == 0) return {.is_outermost = true};
  if (state_->get_register(cursor, UNW_REG_SP, &stack_pointer) < 0 ||
      state_->get_register(cursor, UNW_REG_IP, &return_address) < 0) {
    return {};
  }
  state_->get_register(cursor, arch::kDwarfFramePointer, &frame_pointer);
  return {frame.PlaceOf(stack_pointer, 0), frame.PlaceOf(return_address, stack_pointer),
          frame.PlaceOf(frame_pointer, stack_pointer)};
}

}  // namespace tidemark
