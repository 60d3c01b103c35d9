releases: [{name: without-environments, chart: ../../chart, labels: {tier: data}}]
