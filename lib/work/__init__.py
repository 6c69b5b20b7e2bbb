"""From a labelled issue to a pull request that is seen through."""
