#include "server/service/comparison/strays.h"

#include <algorithm>
#include <map>

namespace precision {
namespace {

using Refs = std::vector<ReportRef>;
using enum ReportRef::Kind;

bool HasLatest(const Refs& refs) { return std::ranges::count(refs, 0, &ReportRef::age) > 0; }

bool HasLatestSearch(const Refs& refs) {
  return std::ranges::any_of(refs, [](const ReportRef& ref) {
    return ref.age == 0 && (ref.kind == kPassedSearch || ref.kind == kUnpassedSearch);
  });
}

// `devices` are the same case's on each device.
void Place(CaseRefs& strays, std::vector<CaseRefs*> devices) {
  const bool of_head = !strays.head.empty();
  const auto own = of_head ? &CaseRefs::head : &CaseRefs::base;
  const auto other = of_head ? &CaseRefs::base : &CaseRefs::head;
  // A search that was lost after its ordinary trial has left that on its device.
  const auto has_trial = [&](const CaseRefs* one) {
    return std::ranges::any_of(
        one->*own, [](const ReportRef& ref) { return ref.age == 0 && ref.kind == kTrial; });
  };
  std::erase_if(devices,
                [&](const CaseRefs* one) { return (one->*other).empty() && !has_trial(one); });
  // A device that only older builds have may have been retired.
  const auto is_old = [&](const CaseRefs* one) {
    return !HasLatest(one->*other) && !has_trial(one);
  };
  if (!std::ranges::all_of(devices, is_old)) std::erase_if(devices, is_old);
  // If the base searched again on each device, the head does not lack the search that was cut.
  bool placed = !of_head && !devices.empty();
  for (CaseRefs* const one : devices) {
    Refs& refs = one->*own;
    if (HasLatestSearch(refs)) continue;
    refs.insert(refs.end(), (strays.*own).begin(), (strays.*own).end());
    placed = true;
  }
  if (placed) (strays.*own).clear();
}

}  // namespace

std::string KeyWithoutDevice(const std::string& key) {
  const size_t device = key.find('\0', key.find('\0') + 1) + 1;
  return key.substr(0, device) + key.substr(key.find('\0', device));
}

bool AreStrays(const Refs& refs) {
  return std::ranges::count(refs, kUnpassedSearch, &ReportRef::kind) > 0 &&
         std::ranges::all_of(refs, [](const ReportRef& ref) {
           return ref.kind == kUnpassedSearch || ref.kind == kTrial;
         });
}

void PlaceStrays(Cases& cases) {
  std::map<std::string, std::vector<CaseRefs*>> strays;
  for (const auto& [key, refs] : cases) {
    if (refs.base.empty() != refs.head.empty() &&
        AreStrays(refs.base.empty() ? refs.head : refs.base) && KeyWithoutDevice(key) == key)
      strays.try_emplace(key);
  }
  if (strays.empty()) return;
  for (auto& [key, refs] : cases) {
    const auto found = strays.find(KeyWithoutDevice(key));
    if (found != strays.end() && found->first != key) found->second.push_back(&refs);
  }
  for (const auto& [key, devices] : strays) Place(cases.at(key), devices);
}

}  // namespace precision
