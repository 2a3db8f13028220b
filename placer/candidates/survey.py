"""What the relaxation is built from."""

from collections.abc import Mapping

from placer.candidates.families import JobFamilies, group_campuses
from placer.candidates.layouts import JobOptions
from placer.candidates.skeleton import Skeleton
from placer.candidates.study import Study

FAMILIES_IN_ALL = 6000
FEWEST_FAMILIES_A_JOB = 300


class Survey:
    def __init__(self, study: Study, jobs: Mapping[str, JobOptions]) -> None:
        self.study = study
        self.groups = group_campuses(study)
        most = max(FEWEST_FAMILIES_A_JOB, FAMILIES_IN_ALL // max(len(jobs), 1))
        self.families = {job: JobFamilies(options, self.groups, most) for job, options in jobs.items()}
        self.skeleton = Skeleton(study, self.groups)
