#include "host/frozen_work.h"

#include "host/lifted_protection.h"

namespace tidemark {

Doubt RunFrozen(Process& process, const FrozenWork& work) {
  if (work.may_use_snapshot) {
    Doubt doubt;
    do {
      doubt = work.may_stop() ? work.in_snapshot() : Doubt::kNoSafepoint;
    } while (doubt == Doubt::kIncompleteSnapshot);
    const bool falls_back =
        doubt == Doubt::kCannotClone || (doubt == Doubt::kNoHeadroom && work.is_worth_a_stop);
    if (!falls_back) return doubt;
    process.notes.Add(work.fallback_note, doubt.why());
  }
  if (!work.may_stop()) return Doubt::kNoSafepoint;
  if (Doubt doubt = process.StopAndSurvey()) return doubt;
  Doubt doubt;
  if (LiftedProtection protection(process); !(doubt = protection.Lift()))
    doubt = work.while_stopped();
  process.Resume();
  return doubt;
}

}  // namespace tidemark
