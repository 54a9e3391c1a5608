name: lockstorm
description: Installs a release of lockstorm, runs a folder of scenarios, and uploads the reports.

inputs:
  scenarios:
    description: A folder of scenarios, or one file.
    default: locks
  arguments:
    description: Further arguments of `lockstorm run`, one on each line.
    default: ""
  artifact:
    description: The name under which the reports are uploaded.
    default: lockstorm
  release:
    description: The URL under which a release's files are. By default, that of this action's own version.
    default: ""

runs:
  using: composite
  steps:
    - shell: bash
      env:
        RELEASE: ${{ inputs.release }}
        REPOSITORY: ${{ github.server_url }}/${{ github.action_repository }}
      run: '"$GITHUB_ACTION_PATH/install.sh"'
    - id: run
      shell: bash
      env:
        SCENARIOS: ${{ inputs.scenarios }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: '"$GITHUB_ACTION_PATH/run.sh"'
    - if: ${{ !cancelled() && steps.run.outputs.reports }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.run.outputs.reports }}
