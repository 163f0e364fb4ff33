// SPDX-License-Identifier: GPL-2.0
/// An id's use of a shared path, from resolving its route until its peer answers.
///
/// A remembered path may be out of date, since nobody tells us when a peer gets another LID. So if
/// a request along one meets silence or a stranger's rejection, the administrator is asked again,
/// and the request is repeated if the path has changed. The consumer sees none of this.
#pragma once

#include <optional>

#include "base/list.hpp"
#include "kernel/memory.hpp"
#include "kernel/work.hpp"

namespace cmxx::cma {

class Path;
struct PathKey;
struct rdma_id_private;

/// Its id holds it and it holds its id, until end().
class PathClaim : public Counted<PathClaim> {
public:
    /// How long a peer may be silent before its path is doubted.
    static constexpr u64 patience_us = 1'000'000;
    /// How often the administrator is asked, if it has no answer.
    static constexpr u8 most_checks = 3;

    /// Ends in finish_route(), now or later, unless it fails.
    static Result<> resolve(rdma_id_private& id, const PathKey& key, unsigned long timeout_ms);
    /// Does nothing for an id that has no claim.
    static void end(rdma_id_private& id);

    PathClaim(rdma_id_private& id, unsigned long query_timeout_ms);
    ~PathClaim();

    /// The path's query has ended. Unless `may_call_handler`, the consumer hears from a work item.
    void on_answer(bool may_call_handler);

    // For these three the caller holds the id's handler mutex.

    void on_request_sent(const rdma_conn_param& parameters);
    /// Returns whether the event is held back, for review() to drop or to give out.
    bool intercept(const ib_cm_event& event);
    /// For Notice::path_doubted. Returns the event that was held back, if it stands after all.
    const ib_cm_event* review();

    const unsigned long timeout_ms;
    Ref<Path> path;
    /// Among the path's waiters.
    ListHook hook;

private:
    enum class Stage : u8 { resolving, fresh, remembered, checking, checked };

    void on_silence();
    Result<> give_path();
    void watch();
    bool is_checked();
    bool repeat_request();

    Ref<rdma_id_private> id_;
    Atomic<Stage> stage_;
    Ref<Path> doubted_;
    u32 proofs_seen_ = 0;
    u8 checks_ = 0;
    bool unanswered_ = false;
    /// The administrator was asked again before the request had failed.
    bool checked_early_ = false;
    Timer timer_;

    rdma_conn_param request_{};
    std::array<u8, IB_CM_REQ_PRIVATE_DATA_SIZE> request_data_;
    std::optional<ib_cm_event> failure_;
    std::array<u8, IB_CM_REJ_PRIVATE_DATA_SIZE> failure_data_;
};

} // namespace cmxx::cma
