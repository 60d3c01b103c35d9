apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stacks.deployer.dev
spec:
  group: deployer.dev
  names:
    kind: Stack
    plural: stacks
    singular: stack
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: A stack that deployer's controller installs and keeps up to date.
        properties:
          metadata:
            properties:
              name:
                maxLength: 53
                type: string
            type: object
          spec:
            description: Where the stack comes from, and how to run it.
            properties:
              approval:
                description: With `manual`, the controller makes a plan for each change,
                  and applies it only after `deployer stack approve`.
                enum:
                - automatic
                - manual
                type: string
              decryption:
                description: A Secret in this namespace whose values are age keys,
                  for the files that SOPS has encrypted.
                properties:
                  secret:
                    description: The name of the Secret.
                    type: string
                required:
                - secret
                type: object
              environment:
                description: One of the stack's environments.
                type: string
              interval:
                description: How often to check the source. The default is 5m. Drift
                  is repaired at once, whatever the interval is.
                type: string
              kubeConfigSecret:
                description: A Secret in this namespace with the kubeconfig of another
                  cluster to install into.
                type: string
              prune:
                description: |-
                  Removes the release of a step that is no longer in the stack, and all releases when this Stack is deleted.
                  Objects that hold data are kept.
                type: boolean
              serviceAccountName:
                description: The service account in this namespace that every request
                  is made as. The default is `default`.
                type: string
              source:
                description: The repository or the bundle that holds the stack.
                properties:
                  bundle:
                    description: A bundle in an OCI registry.
                    properties:
                      plainHttp:
                        description: Allows a connection that is not encrypted.
                        type: boolean
                      secret:
                        description: A Secret in this namespace with `username` and
                          `password`, or with `ca.crt`, or with all three.
                        type: string
                      url:
                        description: Its address, which starts with https:// for git
                          and with oci:// for a bundle.
                        type: string
                    required:
                    - url
                    type: object
                  git:
                    description: A git repository.
                    properties:
                      plainHttp:
                        description: Allows a connection that is not encrypted.
                        type: boolean
                      ref:
                        description: A branch, a tag or a whole commit ID. The default
                          is the repository's default branch.
                        type: string
                      secret:
                        description: A Secret in this namespace with `username` and
                          `password`, or with `ca.crt`, or with all three.
                        type: string
                      url:
                        description: Its address, which starts with https:// for git
                          and with oci:// for a bundle.
                        type: string
                    required:
                    - url
                    type: object
                  path:
                    description: The stack file or the helmfile in the git repository.
                      The default is stack.yaml.
                    type: string
                type: object
                x-kubernetes-validations:
                - message: '`source` needs either `git` or `bundle`'
                  rule: has(self.git) != has(self.bundle)
              steps:
                description: The steps, as a stack file has them, for a Stack with
                  no source.
                items:
                  properties:
                    adopt:
                      description: Takes over existing objects that belong to no release,
                        including those that a hook would replace.
                      x-kubernetes-preserve-unknown-fields: true
                    annotations:
                      description: Annotations for every object and pod.
                      x-kubernetes-preserve-unknown-fields: true
                    caFile:
                      description: A PEM file of more certificate authorities to trust.
                      x-kubernetes-preserve-unknown-fields: true
                    certFile:
                      description: A client certificate to present to the server.
                      x-kubernetes-preserve-unknown-fields: true
                    chart:
                      description: A folder, a .tgz, a URL, an oci:// reference, or
                        a name in a repository.
                      x-kubernetes-preserve-unknown-fields: true
                    component:
                      description: A built-in's name, a folder or a .tgz.
                      x-kubernetes-preserve-unknown-fields: true
                    concurrency:
                      description: How many of the items of forEach may run at once.
                      x-kubernetes-preserve-unknown-fields: true
                    context:
                      description: The kubeconfig context of another cluster.
                      x-kubernetes-preserve-unknown-fields: true
                    contractKinds:
                      description: Says that `Kind` or `Kind.group` follows the contract
                        of Gardener's extension resources.
                      x-kubernetes-preserve-unknown-fields: true
                    crds:
                      description: Says what to do with the chart's `crds/` folder.
                        By default its files are created and upgraded.
                      x-kubernetes-preserve-unknown-fields: true
                    createNamespace:
                      description: Creates the namespace if it is missing. A stack's
                        step does so by default.
                      x-kubernetes-preserve-unknown-fields: true
                    deleteData:
                      description: |-
                        Also deletes what holds data, such as claims, their owners, CRDs and Namespaces. A removal also
                        deletes what earlier runs have kept.
                      x-kubernetes-preserve-unknown-fields: true
                    description:
                      description: A description for the revision that the run makes,
                        such as a commit ID. Changing it does not cause a revision.
                      x-kubernetes-preserve-unknown-fields: true
                    fieldManager:
                      description: Writes as this field manager instead of `deployer`.
                        A release cannot have this, because it always writes as `helm`.
                      x-kubernetes-preserve-unknown-fields: true
                    fieldsOnly:
                      description: Sets only the given fields on objects that somebody
                        else manages. The field manager is `deployer-fields`.
                      x-kubernetes-preserve-unknown-fields: true
                    forEach:
                      description: A list or a map. The step is made once for each
                        of its items.
                      x-kubernetes-preserve-unknown-fields: true
                    historyMax:
                      description: Keeps this many revisions; 0 keeps all. The default
                        is 10.
                      x-kubernetes-preserve-unknown-fields: true
                    ignoreFields:
                      description: |-
                        Leaves a field to others once its object exists. It is written as `KIND:PATH` or `KIND/NAME:PATH`, as
                        in `Deployment:spec.replicas`.
                      x-kubernetes-preserve-unknown-fields: true
                    images:
                      description: More images for a bundle, which the step's manifests
                        do not name.
                      x-kubernetes-preserve-unknown-fields: true
                    insecureSkipTlsVerify:
                      description: Accept any certificate from the server.
                      x-kubernetes-preserve-unknown-fields: true
                    installOnly:
                      description: |-
                        Leaves a deployed release alone, whatever the inputs, which are then not even read. A failed or
                        pending one is an error.
                      x-kubernetes-preserve-unknown-fields: true
                    keyFile:
                      description: The key of certFile.
                      x-kubernetes-preserve-unknown-fields: true
                    keyring:
                      description: A file of OpenPGP keys to verify the chart with.
                        The default is ~/.gnupg/pubring.gpg.
                      x-kubernetes-preserve-unknown-fields: true
                    kustomize:
                      description: Folders with a kustomization, or their addresses
                        in git repositories.
                      x-kubernetes-preserve-unknown-fields: true
                    labels:
                      description: Labels for every object and pod.
                      x-kubernetes-preserve-unknown-fields: true
                    loadRestrictor:
                      description: Which files a local kustomization may read.
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: The step's name.
                      x-kubernetes-preserve-unknown-fields: true
                    namespace:
                      description: The namespace of the release, and of the objects
                        that name none. The default is the context's.
                      x-kubernetes-preserve-unknown-fields: true
                    needs:
                      description: The steps that must be ready first. A `*` in a
                        name stands for any text.
                      x-kubernetes-preserve-unknown-fields: true
                    newRevision:
                      description: Makes a revision, and runs the upgrade hooks, although
                        nothing changed.
                      x-kubernetes-preserve-unknown-fields: true
                    noHooks:
                      description: Runs no hooks.
                      x-kubernetes-preserve-unknown-fields: true
                    outputs:
                      description: |-
                        Waits for an object, and makes a field of it an output. The field is written as `KIND/NAME:.path`.
                        In a stack file, the output of a command is written as `stdout` or `secretStdout`.
                      x-kubernetes-preserve-unknown-fields: true
                    password:
                      description: That user's password. Take it from a variable.
                      x-kubernetes-preserve-unknown-fields: true
                    patches:
                      description: Patch layers, or files of them. They are applied
                        after those of the stack.
                      x-kubernetes-preserve-unknown-fields: true
                    plainHttp:
                      description: Use HTTP for a registry, and follow a redirect
                        to HTTP.
                      x-kubernetes-preserve-unknown-fields: true
                    priorityClass:
                      description: The priority class of every pod.
                      x-kubernetes-preserve-unknown-fields: true
                    reconcile:
                      description: Asks the controllers of Gardener's extension resources
                        to reconcile them, even if they are unchanged.
                      x-kubernetes-preserve-unknown-fields: true
                    recover:
                      description: Takes over a release that Helm left pending.
                      x-kubernetes-preserve-unknown-fields: true
                    recreate:
                      description: Deletes and creates an object whose immutable field
                        changed, unless it holds data.
                      x-kubernetes-preserve-unknown-fields: true
                    regenerate:
                      description: Generates passwords and keys again. Give true for
                        all of them, or a `SECRET[:KEY]`.
                      x-kubernetes-preserve-unknown-fields: true
                    reinstall:
                      description: Removes the release and installs it anew, once
                        the new inputs have rendered. Secrets and data stay.
                      x-kubernetes-preserve-unknown-fields: true
                    release:
                      description: The name of the step's release. The default is
                        the step's name.
                      x-kubernetes-preserve-unknown-fields: true
                    repo:
                      description: The URL of the chart's repository.
                      x-kubernetes-preserve-unknown-fields: true
                    resetValues:
                      description: Goes ahead without any values, although Helm last
                        installed the release with values.
                      x-kubernetes-preserve-unknown-fields: true
                    reuseValues:
                      description: Starts from the values of the last revision. By
                        default, a run uses only the values that it is given.
                      x-kubernetes-preserve-unknown-fields: true
                    rollbackOnFailure:
                      description: Waits until ready. After a failure it goes back
                        to the last deployed revision, or removes a first install.
                      x-kubernetes-preserve-unknown-fields: true
                    saveTo:
                      description: A path for the chart's archive. If no file is there,
                        deployer downloads the chart to it.
                      x-kubernetes-preserve-unknown-fields: true
                    set:
                      description: Assignments as for --set.
                      x-kubernetes-preserve-unknown-fields: true
                    setFile:
                      description: For each key, the file whose text is its value.
                      x-kubernetes-preserve-unknown-fields: true
                    setJson:
                      description: Assignments as for --set-json.
                      x-kubernetes-preserve-unknown-fields: true
                    setLiteral:
                      description: Assignments as for --set-literal.
                      x-kubernetes-preserve-unknown-fields: true
                    setString:
                      description: Assignments as for --set-string.
                      x-kubernetes-preserve-unknown-fields: true
                    settings:
                      description: Settings for the component. They override `settingsFiles`.
                      x-kubernetes-preserve-unknown-fields: true
                    settingsFiles:
                      description: Files of settings; later ones win.
                      x-kubernetes-preserve-unknown-fields: true
                    sha256:
                      description: The digest that the chart's archive must have.
                      x-kubernetes-preserve-unknown-fields: true
                    skipSchemaValidation:
                      description: Does not check the values against `values.schema.json`.
                      x-kubernetes-preserve-unknown-fields: true
                    tags:
                      description: Names and values for selectors to test.
                      x-kubernetes-preserve-unknown-fields: true
                    timeout:
                      description: The time allowed for the whole run, with its retries,
                        hooks and waiting. The default is 5 minutes.
                      x-kubernetes-preserve-unknown-fields: true
                    username:
                      description: The user to log in as, at the host of the chart
                        or of the first URL.
                      x-kubernetes-preserve-unknown-fields: true
                    validate:
                      description: Says whether a field that is not in the object's
                        schema is an error, which is the default, or is dropped with
                        a warning.
                      x-kubernetes-preserve-unknown-fields: true
                    values:
                      description: Values for the chart. They override `valuesFiles`
                        and `valuesFrom`.
                      x-kubernetes-preserve-unknown-fields: true
                    valuesContext:
                      description: 'What valuesTemplate sees: maps, or files of them.'
                      x-kubernetes-preserve-unknown-fields: true
                    valuesFiles:
                      description: Files of values; later ones win.
                      x-kubernetes-preserve-unknown-fields: true
                    valuesFrom:
                      description: Secrets and ConfigMaps in the step's namespace
                        that hold values. They override `valuesFiles`.
                      x-kubernetes-preserve-unknown-fields: true
                    valuesTemplate:
                      description: A file with a Go template that gives values.
                      x-kubernetes-preserve-unknown-fields: true
                    verify:
                      description: |-
                        Refuse a chart whose provenance file is missing, or is not signed by a key of the keyring. The default is
                        true if there is a keyring.
                      x-kubernetes-preserve-unknown-fields: true
                    verifyKey:
                      description: A file with the public key that cosign must have
                        signed the chart with.
                      x-kubernetes-preserve-unknown-fields: true
                    version:
                      description: The chart's version, or a constraint on it.
                      x-kubernetes-preserve-unknown-fields: true
                    wait:
                      description: Returns only when every object is ready. A stack's
                        step does so by default.
                      x-kubernetes-preserve-unknown-fields: true
                    waitFor:
                      description: |-
                        Waits for an object to meet a criterion, in place of the built-in rule for its kind. It is written as
                        `KIND/NAME:condition=TYPE` or `KIND/NAME:jsonpath={.path}=VALUE`.
                      x-kubernetes-preserve-unknown-fields: true
                    when:
                      description: False switches the step off.
                      x-kubernetes-preserve-unknown-fields: true
                    yaml:
                      description: Files, folders, URLs and objects written in place.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              suspend:
                description: Stops all work on this Stack, including the repair of
                  drift.
                type: boolean
              timeout:
                description: The time allowed for each step that sets none itself.
                  The default is 5m.
                type: string
              vars:
                description: Values for the stack's variables. They override those
                  of varsFrom. For a helmfile they are state values.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              varsFrom:
                description: Secrets and ConfigMaps in this namespace. Each of their
                  keys is a variable, and later items win.
                items:
                  properties:
                    configMap:
                      description: The name of a ConfigMap.
                      type: string
                    optional:
                      description: Continue if the object does not exist.
                      type: boolean
                    secret:
                      description: The name of a Secret. Its values are masked in
                        all output.
                      type: string
                  type: object
                  x-kubernetes-validations:
                  - message: an item of `varsFrom` must name either a `secret` or
                      a `configMap`
                    rule: has(self.secret) != has(self.configMap)
                type: array
              verify:
                description: |-
                  A Secret in this namespace whose values are public keys: those of cosign for a bundle, or those of OpenPGP for a
                  git commit. A source that none of them has signed is refused.
                properties:
                  secret:
                    description: The name of the Secret.
                    type: string
                required:
                - secret
                type: object
            type: object
            x-kubernetes-validations:
            - message: a Stack needs either `source` or `steps`
              rule: has(self.source) != has(self.steps)
          status:
            default:
              observedGeneration: -1
            description: What the controller has done about this Stack.
            properties:
              attemptedInputs:
                description: A digest of the source, the spec and the variables of
                  the last run. A rollback holds until it changes.
                type: string
              attemptedRevision:
                description: The revision of the last run, however that ended.
                type: string
              conditions:
                description: Ready, Reconciling and Stalled. There is also Contested
                  while somebody else keeps undoing repairs.
                items:
                  description: A condition, as Kubernetes defines them.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                    message:
                      description: The reason, as a sentence.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that it is about.
                      type: integer
                    reason:
                      description: The reason, in one word.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: Which condition this is.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              handledRequest:
                description: The value of the annotation deployer/reconcile-requested
                  that the controller has last acted on.
                type: string
              observedGeneration:
                description: The generation of the spec that this status is about.
                type: integer
              overriddenRollback:
                description: When the last rollback began that newer inputs have overridden.
                type: string
              plan:
                description: The plan that waits for approval.
                properties:
                  id:
                    description: A digest of the plan and of the inputs that it was
                      made from.
                    type: string
                  inputs:
                    description: The digest of those inputs.
                    type: string
                  revision:
                    description: The revision that it was made from.
                    type: string
                required:
                - id
                - inputs
                - revision
                type: object
              revision:
                description: The commit, or the bundle's digest, that was last applied
                  in full.
                type: string
              stackNamespace:
                description: The namespace of the stack's own status and history.
                  It is set by the first run.
                type: string
              steps:
                description: Each step of the stack.
                items:
                  description: How far one step has come.
                  properties:
                    installOnly:
                      description: Whether the step leaves its release alone once
                        that is installed, so that drift is not repaired.
                      type: boolean
                    message:
                      description: Why it has not succeeded.
                      type: string
                    name:
                      description: The step's name.
                      type: string
                    revision:
                      description: The revision of its release.
                      minimum: 0
                      type: integer
                    state:
                      description: One of pending, running, succeeded, failed, skipped,
                        disabled and orphaned.
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
