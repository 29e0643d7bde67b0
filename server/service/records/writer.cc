#include "server/service/records/writer.h"

#include <span>
#include <utility>

#include "server/service/records/insertion.h"

namespace precision {

Writer::Writer(Connector connect, std::chrono::milliseconds timeout)
    : timeout_(timeout), connection_(std::move(connect), 1, timeout), thread_([this] { Work(); }) {}

Writer::~Writer() {
  {
    const Lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

StatusOr<bool> Writer::Write(Record record) {
  const auto late = [this] {
    return Error(StatusCode::kUnavailable, "the history gave no answer in {} ms", timeout_.count());
  };
  size_t place = 0;
  std::shared_future<Outcomes> fresh;
  {
    const Lock lock(mutex_);
    if (Clock::now() > overdue_at_) return late();
    place = next_->records.size();
    next_->records.push_back(std::move(record));
    fresh = next_->fresh;
  }
  if (place == 0) wake_.notify_one();
  if (fresh.wait_for(timeout_) != std::future_status::ready) return late();
  return fresh.get().at(place);
}

Writer::Outcomes Writer::WriteNow(const std::vector<Record>& records) {
  std::vector<const Record*> all;
  all.reserve(records.size());
  for (const Record& record : records) all.push_back(&record);
  const StatusOr<std::vector<bool>> together = connection_.Call(InsertRecords, all);
  if (together.ok()) return {together->begin(), together->end()};
  Outcomes outcomes(records.size(), together.status());
  for (size_t i = 0; absl::IsDataLoss(together.status()) && all.size() > 1 && i < all.size(); ++i) {
    const StatusOr<std::vector<bool>> alone =
        connection_.Call(InsertRecords, std::span(all).subspan(i, 1));
    outcomes[i] = alone.ok() ? StatusOr<bool>(alone->front()) : alone.status();
  }
  return outcomes;
}

void Writer::Work() {
  const Lock lock(mutex_);
  while (true) {
    while (!stopping_ && next_->records.empty()) wake_.Wait(mutex_);
    if (next_->records.empty()) return;
    const std::unique_ptr<Group> group = std::exchange(next_, std::make_unique<Group>());
    overdue_at_ = Clock::now() + timeout_;
    Outcomes fresh = Unlocked(mutex_, [&] { return WriteNow(group->records); });
    overdue_at_ = Clock::time_point::max();
    Unlocked(mutex_, [&] { group->promise.set_value(std::move(fresh)); });
  }
}

}  // namespace precision
