// SPDX-License-Identifier: GPL-2.0
#include "cma/path_claim.hpp"

#include "cma/ib_backend.hpp"
#include "cma/module.hpp"

namespace cmxx::cma {
namespace {

bool leads_alike(const sa_path_rec& one, const sa_path_rec& other)
{
    const bool same_lids = one.rec_type == SA_PATH_REC_TYPE_OPA
                               ? one.opa.dlid == other.opa.dlid && one.opa.slid == other.opa.slid
                               : one.ib.dlid == other.ib.dlid && one.ib.slid == other.ib.slid;
    return same_lids && one.sl == other.sl && one.mtu == other.mtu && one.rate == other.rate &&
           one.pkey == other.pkey;
}

/// Only the consumer that was meant can give these.
bool is_consumers_rejection(const ib_cm_event& event)
{
    return event.event == IB_CM_REJ_RECEIVED &&
           one_of(event.param.rej_rcvd.reason, IB_CM_REJ_CONSUMER_DEFINED,
                  IB_CM_REJ_VENDOR_OPTION_NOT_SUPPORTED);
}

} // namespace

PathClaim::PathClaim(Id& id, unsigned long query_timeout_ms)
    : timeout_ms(query_timeout_ms), id_(share(id))
{
    Timer::bind<&PathClaim::timer_, &PathClaim::on_silence>(*this);
}

PathClaim::~PathClaim() = default;

Result<> PathClaim::resolve(Id& id, const PathKey& key, unsigned long timeout_ms)
{
    end(id);
    // The answer can come, and the consumer destroy the id, before the call returns.
    const auto claim = TRY(make_ref<PathClaim>(GFP_KERNEL_ACCOUNT, id, timeout_ms));
    id.path_claim = claim;
    // A look-up does not name its GID, so a stranger at an old LID might answer it.
    Result<bool> waits = manager->paths.find(key, *claim, !id.is_datagram());
    if (!waits)
        end(id);
    if (TRY(waits))
        return {};
    claim->stage_.store(Stage::remembered);
    claim->proofs_seen_ = claim->path->proofs.load();
    id.finish_route(claim->give_path().status());
    return {};
}

void PathClaim::end(Id& id)
{
    const Ref<PathClaim> claim = std::exchange(id.path_claim, {});
    if (!claim)
        return;
    claim->timer_.cancel(*claim);
    if (claim->path && one_of(claim->stage_.load(), Stage::resolving, Stage::checking))
        claim->path->stop_waiting(*claim);
    else if (claim->unanswered_)
        manager->paths.forget(*claim->path);
}

void PathClaim::on_answer(bool may_call_handler)
{
    if (stage_.replace(Stage::checking, Stage::checked)) {
        id_->raise_later(Notice::path_doubted);
        return;
    }
    stage_.store(Stage::fresh);
    id_->finish_route(give_path().status(), may_call_handler);
}

void PathClaim::on_silence()
{
    id_->raise_later(Notice::path_doubted);
}

Result<> PathClaim::give_path()
{
    TRY(check(path->status()));
    rdma_route& route = id_->id.route;
    route.path_rec_inbound = route.path_rec_outbound = nullptr;
    for (const sa_path_rec& record : path->records().subspan(1)) {
        TRY(require(record.flags & (IB_PATH_INBOUND | IB_PATH_OUTBOUND), EINVAL));
        RouteExtras* extra = TRY(id_->ensure_route_extras());
        if (record.flags & IB_PATH_INBOUND)
            route.path_rec_inbound = &(extra->inbound = record);
        else
            route.path_rec_outbound = &(extra->outbound = record);
    }
    id_->path = path->primary();
    id_->use_path();
    return {};
}

void PathClaim::on_request_sent(const rdma_conn_param& parameters)
{
    unanswered_ = true;
    if (stage_.load() != Stage::remembered)
        return;
    request_ = parameters;
    if (copy_into(request_data_, bytes_at(parameters.private_data, parameters.private_data_len)))
        request_.private_data = request_data_.data();
    watch();
}

void PathClaim::watch()
{
    timer_.arm(*this, coarse_now() + patience_us);
}

bool PathClaim::intercept(const ib_cm_event& event)
{
    const bool rejected = event.event == IB_CM_REJ_RECEIVED;
    const bool failed = rejected || one_of(event.event, IB_CM_REQ_ERROR, IB_CM_SIDR_REQ_ERROR);
    if (!failed) {
        if (one_of(event.event, IB_CM_REP_RECEIVED, IB_CM_MRA_RECEIVED, IB_CM_SIDR_REP_RECEIVED)) {
            path->proofs.add(1);
            unanswered_ = false;
            end(*id_);
        }
        return false;
    }
    if (stage_.load() == Stage::fresh || is_consumers_rejection(event)) {
        end(*id_);
        return false;
    }
    failure_ = event;
    if (rejected) {
        __builtin_memcpy(failure_data_.data(), event.private_data, failure_data_.size());
        failure_->private_data = failure_data_.data();
    }
    id_->raise_later(Notice::path_doubted);
    return true;
}

/// Returns whether there is an answer from the administrator that is newer than the doubted one.
bool PathClaim::is_checked()
{
    if (stage_.load() != Stage::remembered)
        return stage_.load() == Stage::checked;
    // A peer that answers others along this path is only slow.
    if (const u32 proofs = path->proofs.load(); !failure_ && proofs != proofs_seen_) {
        proofs_seen_ = proofs;
        watch();
        return false;
    }
    doubted_ = path;
    manager->paths.forget(*doubted_);
    stage_.store(Stage::checking);
    if (Result<bool> waits = manager->paths.find(doubted_->key(), *this, true); waits && *waits)
        return false;
    stage_.store(Stage::checked);
    return true;
}

bool PathClaim::repeat_request()
{
    // A consumer may have chosen its own service level.
    const u8 chosen = id_->path.sl;
    if (!give_path())
        return false;
    if (chosen != doubted_->primary().sl)
        id_->path.sl = chosen;
    return bool{IbBackend::request(*id_, request_)};
}

const ib_cm_event* PathClaim::review()
{
    if (!is_checked())
        return nullptr;
    const bool has_answer = path.get() != doubted_.get() && path->status() == 0;
    if (!has_answer && checks_ < most_checks - 1) {
        ++checks_;
        path = doubted_;
        stage_.store(Stage::remembered);
        watch();
        return nullptr;
    }
    // It cannot start over if an answer has just come, which intercept() is about to see.
    const bool repeats =
        has_answer && !leads_alike(path->primary(), doubted_->primary()) &&
        !cmxx_ib_cm_start_over(static_cast<ib_cm_id*>(id_->transport), failure_.has_value());
    if (!repeats && !failure_) {
        checked_early_ = true;
        return nullptr;
    }
    stage_.store(Stage::fresh);
    if (repeats && repeat_request())
        return nullptr;
    // Unless the check came first, the administrator has vouched for the path since it failed.
    if (std::exchange(unanswered_, false) && checked_early_)
        manager->paths.forget(*path);
    if (!failure_)
        failure_.emplace().event = IB_CM_REQ_ERROR;
    return &*failure_;
}

} // namespace cmxx::cma
