#include "cli/formats/json_fields.h"

#include <absl/strings/str_cat.h>

#include "cli/terminal.h"
#include "cli/text.h"

namespace tidemark::cli {

JsonFields::JsonFields() : JsonWriter(Print) {}

void JsonFields::TallyFields(Tally tally) {
  Number("blocks", tally.blocks);
  Number("bytes", tally.bytes);
}

void JsonFields::WriteTally(std::string_view key, Tally tally) {
  Object(key, [&] { TallyFields(tally); });
}

void JsonFields::WriteOmitted(std::string_view key, const Omitted& omitted) {
  Object(key, [&] {
    Number("count", omitted.count);
    TallyFields(omitted.tally);
  });
}

// A frame may be in a million stacks, so its text is made once.
void JsonFields::WriteFrame(std::string_view key, const Frame* frame) {
  if (frame == nullptr) return Null(key);
  std::string& text = frame_texts_[frame];
  if (text.empty()) {
    const auto quote = JsonWriter::Quote;
    text =
        absl::StrCat("{\"function\": ", quote(frame->function), ", \"file\": ", quote(frame->file),
                     ", \"line\": ", frame->line, ", \"full_name\": ", quote(frame->full_name),
                     ", \"inlined\": ", frame->inlined ? "true" : "false",
                     ", \"module\": ", quote(frame->module),
                     ", \"address\": ", quote(Hexadecimal(frame->address)), "}");
  }
  Raw(key, text);
}

void JsonFields::StackFields(const Site& site) {
  const std::vector<std::string>& names = NamesOf(site.allocator);
  names.empty() ? Null("allocator") : String("allocator", names[0]);
  Boolean("cut", site.cut);
  WriteFrame("own_frame", site.own_frame());
  List("frames", site.stack, [&](const Frame* frame) { WriteFrame(kEntry, frame); });
}

void JsonFields::RootFields(const HolderName& holder) {
  Object("root", [&] {
    String("kind", holder.kind);
    String("name", holder.name);
  });
  if (!holder.field.empty()) String("field", holder.field);
}

}  // namespace tidemark::cli
