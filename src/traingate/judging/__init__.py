"""The policy, its waivers and the verdict, as data: what checks, reports and attestations all speak of."""
