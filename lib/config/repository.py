"""What can differ from one repository to the next."""

from dataclasses import dataclass

from lib.config.settings import Settings


@dataclass(frozen=True)
class DeployConfig:
    workflows: str
    group: bool
    fix: bool


@dataclass(frozen=True)
class ReviewConfig:
    when: str


@dataclass(frozen=True)
class RepoConfig:
    deploy: DeployConfig
    review: ReviewConfig

    @classmethod
    def from_settings(cls, settings: Settings) -> "RepoConfig":
        deploy = DeployConfig(
            settings.deploy_workflows, settings.group_failures, settings.work.fix_prs
        )
        return cls(deploy, ReviewConfig(settings.review_on))
