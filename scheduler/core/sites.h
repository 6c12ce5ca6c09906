// Agents: which Node each one has, which executor runs on it, and whether pods may go there.
#pragma once

#include "scheduler/core/state.h"

namespace minion::scheduler {

bool is_ours(const State& state, const Node& node);
Site* site_of_node(State& state, const std::string& node_name);

bool is_outdated(const State& state, const Site& site);
// An operator has asked for its outdated executor to go.
bool is_being_upgraded(const State& state, const Site& site);

// Why no pod can go there now, whatever it asks for.
std::optional<std::string> why_unavailable(const State& state, const Site& site);

// What a new executor takes on that agent.
mesos::Amounts executor_needs(const Settings& settings, const mesos::Agent& agent);

void note_node(State& state, const NodePointer& before, const NodePointer& after);
void note_agents(State& state, const std::vector<mesos::Agent>& agents);
void note_executors(State& state, const mesos::AgentExecutors& executors, TimePoint asked_at);
void note_offer(State& state, const mesos::Offer& offer);
void note_executor_ended(State& state, const mesos::AgentId& agent, const mesos::ExecutorId& id);
void note_new_executor(State& state, Site& site, mesos::Executor executor);
void note_unfit(State& state, Site& site, const std::string& why);

void review_sites(State& state);

}  // namespace minion::scheduler
