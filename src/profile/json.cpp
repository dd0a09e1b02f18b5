#include "profile/json.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"
#include "profile/summary.h"

namespace transom {
namespace {

// The length of the well-formed UTF-8 sequence of several bytes that starts `text`, or 0.
size_t sequence_length(std::string_view text) {
  const auto first = static_cast<uint8_t>(text[0]);
  const size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
  if (first < 0xc2 || first > 0xf4 || text.size() < length) return 0;
  uint32_t code = first & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3fU);
  }
  const uint32_t least = length == 4 ? 0x10000 : length == 3 ? 0x800 : 0x80;
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= least && code <= 0x10ffff && !is_surrogate ? length : 0;
}

// A file's name may be any bytes. One that is not UTF-8 becomes the replacement character.
std::string json_string(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string out = "\"";
  for (size_t length = 0; !text.empty(); text.remove_prefix(std::max<size_t>(length, 1))) {
    const auto byte = static_cast<uint8_t>(text[0]);
    length = byte < 0x80 ? 1 : sequence_length(text);
    if (length == 0) {
      out += "\\ufffd";
    } else if (byte < ' ' || byte == '<') {
      out += {'\\', 'u', '0', '0', hex[byte / 16], hex[byte % 16]};
    } else {
      if (byte == '"' || byte == '\\') out += '\\';
      out += text.substr(0, length);
    }
  }
  return out + '"';
}

// Not printf, whose decimal point follows the program's locale.
std::string json_number(double number, int decimals = 9) {
  std::array<char, 64> digits{};
  const auto written =
      std::to_chars(digits.begin(), digits.end(), number, std::chars_format::fixed, decimals);
  return {digits.data(), written.ptr};
}

std::string microseconds(int64_t nanoseconds) {
  return json_number(static_cast<double>(nanoseconds) / 1000, 3);
}

// An array with an item on each line.
class JsonArray {
 public:
  void add(const auto&... parts) { add_item(items_, ",\n  ", parts...); }
  std::string text() const { return items_.empty() ? "[]" : concat("[\n  ", items_, "\n]"); }

 private:
  std::string items_;
};

std::string sites_json(const JobProfile& profile) {
  JsonArray sites;
  for (const JobProfile::Site* site : profile.sites_by_time()) {
    const SourceLine& place = site->place;
    const bool has_last = site->kind == CallKind::collective && site->pes > 1;
    sites.add("{\"call\": ", json_string(site->call), ", \"file\": ", json_string(place.file),
              ", \"line\": ", place.line, ", \"function\": ", json_string(place.function),
              ", \"place\": ", json_string(place.brief()), ", \"count\": ", site->count,
              ", \"bytes\": ", site->bytes, ", \"seconds\": ", json_number(site->seconds),
              ", \"share\": ", json_number(profile.share_of(*site), 6), ", \"pes\": ", site->pes,
              ", \"least_seconds\": ", json_number(site->least_seconds),
              ", \"most_seconds\": ", json_number(site->most_seconds),
              has_last ? concat(", \"arrives_last\": ", site->quickest_pe) : "", "}");
  }
  return sites.text();
}

std::string pes_json(const JobProfile& profile) {
  JsonArray pes;
  int number = 0;
  for (const JobProfile::Pe& pe : profile.pes()) {
    pes.add("{\"host\": ", profile.host_map().host_of(number++),
            ", \"computing\": ", json_number(pe.computing),
            ", \"moving\": ", json_number(pe.moving), ", \"waiting\": ", json_number(pe.waiting),
            "}");
  }
  return pes.text();
}

std::string traffic_json(const JobProfile& profile) {
  JsonArray rows;
  for (const std::vector<uint64_t>& row : profile.bytes_between()) {
    std::string cells;
    for (const uint64_t bytes : row) add_item(cells, ",", bytes);
    rows.add("[", cells, "]");
  }
  return rows.text();
}

std::string sizes_json(const JobProfile& profile) {
  JsonArray sizes;
  for (size_t bits = 0; bits < profile.sizes().size(); ++bits) {
    if (profile.sizes()[bits] == 0) continue;
    const uint64_t least = bits == 0 ? 0 : uint64_t{1} << (bits - 1);
    sizes.add("{\"least\": ", least, ", \"most\": ", bits == 0 ? 0 : least + (least - 1),
              ", \"count\": ", profile.sizes()[bits], "}");
  }
  return sizes.text();
}

}  // namespace

std::string profile_json(const JobProfile& profile) {
  const HostMap& host_map = profile.host_map();
  JsonArray hosts;
  for (int host = 0; host < host_map.hosts(); ++host) {
    hosts.add(json_string(host_map.host_name_of(host_map.pes_of(host).front())));
  }
  JsonArray advice;
  for (const std::string& sentence : advice_on(profile)) advice.add(json_string(sentence));
  JsonArray routes;
  for (const RouteTotals& route : profile.routes()) {
    routes.add("{\"route\": ", json_string(route.route), ", \"count\": ", route.count,
               ", \"bytes\": ", route.bytes, "}");
  }
  return concat("{\n\"version\": 1,\n\"seconds\": ", json_number(profile.seconds()),
                ",\n\"advice\": ", advice.text(), ",\n\"sites\": ", sites_json(profile),
                ",\n\"routes\": ", routes.text(), ",\n\"sizes\": ", sizes_json(profile),
                ",\n\"hosts\": ", hosts.text(), ",\n\"pes\": ", pes_json(profile),
                ",\n\"traffic_by\": ", profile.is_by_pe() ? "\"pe\"" : "\"host\"",
                ",\n\"bytes_between\": ", traffic_json(profile), "\n}\n");
}

std::string trace_json(const JobProfile& profile) {
  int64_t origin = INT64_MAX;
  for (const JobProfile::Pe& pe : profile.pes()) {
    for (const TraceEvent& event : pe.events) origin = std::min(origin, event.start);
  }
  std::vector<std::string> labels;
  for (const JobProfile::Site& site : profile.sites()) {
    labels.push_back(concat("\"name\":", json_string(site.call),
                            ",\"args\":{\"at\":", json_string(site.place.brief()), "}"));
  }
  JsonArray events;
  uint64_t all_dropped = 0;
  for (int number = 0; number < profile.host_map().pes(); ++number) {
    const JobProfile::Pe& pe = profile.pes()[static_cast<size_t>(number)];
    const uint64_t dropped = pe.calls - pe.events.size();
    all_dropped += dropped;
    // A viewer shows the name, so that is where a gap in the timeline is explained.
    const std::string name = concat(profile.host_map().name_of(number),
                                    dropped != 0 ? concat(" (", dropped, " calls dropped)") : "");
    // Perfetto gives the ids 0 a meaning of their own.
    const int pid = number + 1;
    events.add(R"({"ph":"M","name":"process_name","pid":)", pid, R"(,"args":{"name":)",
               json_string(name), "}}");
    for (const TraceEvent& event : pe.events) {
      events.add(R"({"ph":"X","pid":)", pid, ",\"tid\":", event.thread + 1,
                 ",\"ts\":", microseconds(event.start - origin),
                 ",\"dur\":", microseconds(event.length), ",", labels[event.site], "}");
    }
  }
  return concat("{\n\"displayTimeUnit\": \"ns\",\n\"otherData\": {\"dropped\": ", all_dropped,
                "},\n\"traceEvents\": ", events.text(), "\n}\n");
}

}  // namespace transom
